//! Splits text into statements, and writes tokens back as text that reads the same.

use std::fmt;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};

use super::cursor::is_word;
use super::dialect::WharfDialect;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{OPERATOR_CHAIN, STATEMENT_NESTING};

/// About what parsing takes for each character that can end a token.
const BYTES_PER_SEPARATOR: u64 = 512;

const MAX_SHOWN_TOKENS: usize = 2000;
const MAX_SHOWN_STRING_BYTES: usize = 1000;
/// One of these comes before any password or storage key.
const SECRET_WORDS: [&str; 11] =
    ["EXPORT", "FILES", "HDFS", "IDENTIFIED", "LOAD", "LOCAL", "OUTFILE", "PASSWORD", "PROPERTIES", "RESOURCE", "S3"];

const OPERATOR_WORDS: [Keyword; 14] = {
    use Keyword::*;
    [AND, AT, COLLATE, DIV, ILIKE, IS, LIKE, MEMBER, NOT, OR, REGEXP, RLIKE, SIMILAR, XOR]
};

/// One statement, ready for [`Session::execute`](crate::Session::execute), which reports its errors.
#[derive(Clone)]
pub struct Statement {
    pub(super) tokens: Vec<TokenWithSpan>,
    /// Those of a prepared query, which show its markers and not their values.
    pub(crate) labels: Option<Vec<String>>,
}

impl Statement {
    const EMPTY: Self = Self { tokens: Vec::new(), labels: None };

    /// Whether it may run a query, whose memory no size of the statement bounds.
    pub(crate) fn may_query(&self) -> bool {
        use Keyword::{DELETE, SELECT, UPDATE};
        self.tokens
            .iter()
            .any(|token| matches!(&token.token, Token::Word(word) if matches!(word.keyword, SELECT | UPDATE | DELETE)))
    }

    /// Its beginning, for others to see. If it could hold a secret, none of its strings is shown.
    pub(crate) fn shown(&self) -> String {
        let tokens = || self.tokens.iter().take(MAX_SHOWN_TOKENS).map(|token| &token.token);
        let may_hold_secret = tokens().any(|token| {
            matches!(token, Token::Word(word) if SECRET_WORDS.iter().any(|secret| word.value.eq_ignore_ascii_case(secret)))
        });
        let hidden = Token::SingleQuotedString("***".to_owned());
        let mut before = [&Token::EOF; 2];
        render(tokens().map(|token| {
            if matches!(token, Token::Whitespace(_)) {
                return token;
            }
            let is_hidden = match text_of(token) {
                Some(text) => may_hold_secret || text.len() > MAX_SHOWN_STRING_BYTES,
                None => may_hold_secret && introduces_value(before),
            };
            before = [before[1], token];
            if is_hidden { &hidden } else { token }
        }))
    }
}

fn text_of(token: &Token) -> Option<&str> {
    use Token::{DoubleQuotedString, HexStringLiteral, NationalStringLiteral, SingleQuotedString};
    let (SingleQuotedString(text) | DoubleQuotedString(text) | HexStringLiteral(text) | NationalStringLiteral(text)) =
        token
    else {
        return None;
    };
    Some(text)
}

/// A property's value, or a password, need not be quoted.
fn introduces_value([first, second]: [&Token; 2]) -> bool {
    (text_of(first).is_some() && *second == Token::Eq) || is_word(first, "IDENTIFIED") || is_word(first, "PASSWORD")
}

/// A statement may hold secrets.
impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Statement").finish_non_exhaustive()
    }
}

/// Text that holds only comments has no statements.
pub(crate) fn split(sql: &str, memory_limit_bytes: u64) -> Result<Vec<Statement>> {
    let most = (memory_limit_bytes / BYTES_PER_SEPARATOR).max(1 << 18) as usize;
    if sql.len() > most && sql.bytes().filter(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).count() > most {
        let advice = "send it in parts or as a Stream Load, or raise --memory-limit";
        let message = format!("The statement has more than {most} blanks and punctuation marks; {advice}");
        return Err(Error::new(ErrorKind::Exhausted, message));
    }
    let mut statements = vec![Statement::EMPTY];
    for token in tokenize(sql)? {
        match (&token.token, statements.last_mut()) {
            (Token::SemiColon, _) | (_, None) => statements.push(Statement::EMPTY),
            (Token::Whitespace(_), Some(statement)) if statement.tokens.is_empty() => {}
            (_, Some(statement)) => statement.tokens.push(token),
        }
    }
    statements.retain(|statement| !statement.tokens.is_empty());
    Ok(statements)
}

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&WharfDialect, sql).tokenize_with_location().map_err(super::cursor::syntax_error)
}

/// Trees are walked by recursion, and a chain of operators is as deep as it is long.
pub(super) fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    // The operators since the last comma, at each open bracket.
    let (mut outer, mut chain, mut relations, mut cases) = (Vec::new(), 0, 0, 0_usize);
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                chain += 1;
                outer.push(chain);
            }
            Token::RParen | Token::RBracket | Token::RBrace => chain = outer.pop().unwrap_or(chain),
            Token::Comma => chain = outer.last().copied().unwrap_or(0),
            Token::Word(word) => match word.keyword {
                Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::JOIN => relations += 1,
                Keyword::CASE => cases += 1,
                Keyword::END => cases = cases.saturating_sub(1),
                Keyword::WHEN => chain = outer.last().copied().unwrap_or(0),
                _ if OPERATOR_WORDS.contains(&word.keyword) => chain += 1,
                _ => {}
            },
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::DoubleQuotedString(_) => {}
            _ => chain += 1,
        }
        if outer.len().max(cases) > STATEMENT_NESTING.value {
            return Err(nested_too_deeply());
        }
        if chain.max(relations) > OPERATOR_CHAIN.value {
            return Err(Error::invalid(format!(
                "The statement chains more than {} operators ({OPERATOR_CHAIN}); use IN or a table for long lists of values",
                OPERATOR_CHAIN.value
            )));
        }
    }
    Ok(())
}

pub(super) fn nested_too_deeply() -> Error {
    Error::invalid(format!(
        "The statement nests more than {} levels deep ({STATEMENT_NESTING})",
        STATEMENT_NESTING.value
    ))
}

/// sqlparser reads only `FROM t PARTITION (p)`, and the originals also take `FROM t PARTITION p`.
pub(super) fn bracket_lone_partitions(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let keyword = |token: &TokenWithSpan| if let Token::Word(word) = &token.token { Some(word.keyword) } else { None };
    let solid = solid_positions(&tokens);
    let names_partition = |window: &&[usize]| {
        let [before, table, word, name] = [0, 1, 2, 3].map(|offset| &tokens[window[offset]]);
        keyword(word) == Some(Keyword::PARTITION)
            && (before.token == Token::Period || matches!(keyword(before), Some(Keyword::FROM | Keyword::JOIN)))
            && keyword(table).is_some()
            && keyword(name).is_some_and(|name| !matches!(name, Keyword::BY | Keyword::FROM))
    };
    let names: Vec<_> = solid.windows(4).filter(names_partition).map(|window| window[3]).collect();
    for at in names.into_iter().rev() {
        tokens.insert(at + 1, TokenWithSpan::wrap(Token::RParen));
        tokens.insert(at, TokenWithSpan::wrap(Token::LParen));
    }
    tokens
}

/// `JOIN [broadcast] t` says how a cluster should move rows, which changes no result.
pub(super) fn drop_join_hints(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    for window in solid_positions(&tokens).windows(4) {
        if let [Token::Word(join), Token::LBracket, Token::Word(_), Token::RBracket] =
            [0, 1, 2, 3].map(|offset| &tokens[window[offset]].token)
            && join.keyword == Keyword::JOIN
        {
            window[1..].iter().for_each(|&at| tokens[at].token = Token::Whitespace(Whitespace::Space));
        }
    }
    tokens
}

pub(super) fn solid_positions(tokens: &[TokenWithSpan]) -> Vec<usize> {
    (0..tokens.len()).filter(|&at| !matches!(tokens[at].token, Token::Whitespace(_))).collect()
}

/// sqlparser's own `Display` leaves backslashes unescaped, which would change a string.
pub(super) fn render<'a>(tokens: impl Iterator<Item = &'a Token>) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Whitespace(_) if text.is_empty() || text.ends_with(' ') => {}
            Token::Whitespace(_) => text.push(' '),
            Token::SingleQuotedString(value)
            | Token::DoubleQuotedString(value)
            | Token::NationalStringLiteral(value) => {
                text += &quote_text(value);
            }
            Token::Word(word) if word.quote_style.is_some() => text += &quote_name(&word.value),
            other => text += &other.to_string(),
        }
    }
    text.trim_end().to_owned()
}

pub(crate) fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(crate) fn quote_text(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
