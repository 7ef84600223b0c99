//! Hadoop's globs. Braces are expanded first, since an alternative may hold a slash, and each
//! result is cut into segments that match one name each.
//!
//! `?` and `[…]` stand for a character. The `globset` crate matches bytes, so it is not used.

use std::ops::RangeInclusive;
use std::str::Chars;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits::{GLOB_ALTERNATIVES, GLOB_LENGTH, GLOB_NESTING};

/// Bounds the memory that alternatives take together.
const MAX_TOTAL_TOKENS: usize = 1 << 20;

/// One alternative of a glob.
#[derive(Debug)]
pub(super) struct Pattern {
    pub segments: Vec<Segment>,
    /// Whether a directory that matches stands for the files beneath it.
    pub enters_directories: bool,
}

#[derive(Debug)]
pub(super) struct Segment {
    /// The text before the first wildcard, which a store can filter by.
    pub prefix: String,
    rest: Vec<Token>,
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Literal(char),
    AnyOne,
    AnyRun,
    Set { negated: bool, ranges: Arc<[RangeInclusive<char>]> },
}

/// Markers such as `_SUCCESS` and checksums such as `.part-0.crc`.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// The glob that matches `text` alone.
pub(crate) fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|character| r"\*?[{".contains(character).then_some('\\').into_iter().chain([character]))
        .collect()
}

pub(super) fn parse(glob: &str) -> Result<Vec<Pattern>> {
    let patterns = sequence(&mut glob.chars(), 0)
        .and_then(|(alternatives, _)| alternatives.iter().map(|tokens| Pattern::new(tokens)).collect());
    patterns.map_err(|error| error.context(format!("invalid path '/{}'", glob.chars().take(200).collect::<String>())))
}

impl Pattern {
    fn new(tokens: &[Token]) -> Result<Self> {
        let slash = Token::Literal('/');
        let mut segments: Vec<_> = tokens.split(|token| *token == slash).map(Segment::new).collect();
        segments.retain(|segment| !matches!(segment.literal(), Some("" | ".")));
        if segments.iter().any(|segment| segment.literal() == Some("..")) {
            return Err(Error::invalid("'..' is not allowed; write the path in full"));
        }
        let is_bare = segments.iter().all(|segment| segment.literal().is_some());
        Ok(Self { segments, enters_directories: is_bare || tokens.last() == Some(&slash) })
    }

    /// The segments before the first one with a wildcard.
    pub fn fixed_segments(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().map_while(Segment::literal)
    }
}

impl Segment {
    fn new(tokens: &[Token]) -> Self {
        let literal = |token: &Token| if let Token::Literal(character) = token { Some(*character) } else { None };
        let prefix: String = tokens.iter().map_while(literal).collect();
        Self { rest: tokens[prefix.chars().count()..].to_vec(), prefix }
    }

    pub fn literal(&self) -> Option<&str> {
        self.rest.is_empty().then_some(&self.prefix)
    }

    pub fn matches(&self, name: &str) -> bool {
        let Some(mut text) = name.strip_prefix(&self.prefix).map(str::chars) else { return false };
        if self.prefix.is_empty() && is_hidden(name) {
            return false;
        }
        let mut tokens = self.rest.iter();
        // Only the latest `*` ever needs to take more, which keeps the worst case quadratic.
        let mut latest_run = None;
        loop {
            let token = tokens.next();
            if token == Some(&Token::AnyRun) {
                latest_run = Some((tokens.clone(), text.clone()));
                continue;
            }
            match (token, text.next()) {
                (None, None) => return true,
                (Some(token), Some(character)) if token.accepts(character) => continue,
                _ => {}
            }
            let Some((after_run, untaken)) = &mut latest_run else { return false };
            if untaken.next().is_none() {
                return false;
            }
            (tokens, text) = (after_run.clone(), untaken.clone());
        }
    }
}

impl Token {
    fn accepts(&self, character: char) -> bool {
        match self {
            Self::Literal(literal) => *literal == character,
            Self::AnyOne | Self::AnyRun => true,
            Self::Set { negated, ranges } => ranges.iter().any(|range| range.contains(&character)) != *negated,
        }
    }
}

/// Reads to the end of the text or, inside braces, to the `,` or `}` that it returns.
fn sequence(text: &mut Chars, depth: usize) -> Result<(Vec<Vec<Token>>, Option<char>)> {
    let mut alternatives = vec![Vec::new()];
    while let Some(character) = text.next() {
        let token = match character {
            ',' | '}' if depth > 0 => return Ok((alternatives, Some(character))),
            '{' => {
                alternatives = product(&alternatives, &braces(text, depth + 1)?)?;
                continue;
            }
            '?' => Token::AnyOne,
            '*' => Token::AnyRun,
            '[' => set(text)?,
            '\\' => Token::Literal(escaped(text)?),
            _ => Token::Literal(character),
        };
        alternatives.iter_mut().for_each(|tokens| tokens.push(token.clone()));
        check_size(alternatives.len(), longest(&alternatives))?;
    }
    Ok((alternatives, None))
}

fn braces(text: &mut Chars, depth: usize) -> Result<Vec<Vec<Token>>> {
    if depth > GLOB_NESTING.value {
        return Err(Error::invalid(format!("braces may nest {} deep at most ({GLOB_NESTING})", GLOB_NESTING.value)));
    }
    let (mut all, mut most_tokens) = (Vec::new(), 0);
    loop {
        let (alternatives, end) = sequence(text, depth)?;
        most_tokens = most_tokens.max(longest(&alternatives));
        all.extend(alternatives);
        check_size(all.len(), most_tokens)?;
        match end {
            Some('}') => return Ok(all),
            Some(_) => {}
            None => return Err(Error::invalid("a '{' is not closed")),
        }
    }
}

fn product(heads: &[Vec<Token>], tails: &[Vec<Token>]) -> Result<Vec<Vec<Token>>> {
    check_size(heads.len() * tails.len(), longest(heads) + longest(tails))?;
    Ok(heads.iter().flat_map(|head| tails.iter().map(move |tail| [head.as_slice(), tail].concat())).collect())
}

fn longest(alternatives: &[Vec<Token>]) -> usize {
    alternatives.iter().map(Vec::len).max().unwrap_or_default()
}

fn check_size(alternatives: usize, most_tokens: usize) -> Result<()> {
    if most_tokens > GLOB_LENGTH.value {
        return Err(Error::invalid(format!("it is longer than {} characters ({GLOB_LENGTH})", GLOB_LENGTH.value)));
    }
    if alternatives > GLOB_ALTERNATIVES.value || alternatives * most_tokens > MAX_TOTAL_TOKENS {
        return Err(Error::invalid(format!(
            "its braces spell out more than {} paths ({GLOB_ALTERNATIVES}) or {MAX_TOTAL_TOKENS} characters; use * or [...]",
            GLOB_ALTERNATIVES.value
        )));
    }
    Ok(())
}

fn set(text: &mut Chars) -> Result<Token> {
    let negated = text.as_str().starts_with(['^', '!']);
    if negated {
        text.next();
    }
    let member = |text: &mut Chars| match text.next() {
        Some('\\') => escaped(text),
        Some(character) => Ok(character),
        None => Err(Error::invalid("a '[' is not closed")),
    };
    let mut ranges = Vec::new();
    // A `]` that comes first is a member.
    while ranges.is_empty() || !text.as_str().starts_with(']') {
        let first = member(text)?;
        let mut last = first;
        if text.as_str().starts_with('-') && !text.as_str().starts_with("-]") {
            text.next();
            last = member(text)?;
        }
        if last < first {
            return Err(Error::invalid(format!("the range {first}-{last} runs backwards")));
        }
        ranges.push(first..=last);
    }
    text.next();
    Ok(Token::Set { negated, ranges: ranges.into() })
}

fn escaped(text: &mut Chars) -> Result<char> {
    text.next().ok_or_else(|| Error::invalid("it ends with a backslash"))
}
