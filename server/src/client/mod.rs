//! `wharf load` and `wharf sql`. They reach a server through its HTTP port, as any other client could.

mod completion;
mod connection;
mod load;
mod output;
mod receipt;
mod shell;
mod source;
mod sql;
mod upload;

use std::borrow::Cow;

pub(crate) use self::load::LoadCommand;
pub(crate) use self::sql::SqlCommand;

const EXIT_HELP: &str = "The password comes from -p, else WHARF_PASSWORD, else for root WHARF_ROOT_PASSWORD.\n\
    Exit status: 0 done, 1 failed, 2 a wrong command line, 3 no connection or a refused login.";

/// A terminal would obey the control characters in a value.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_control = |character: char| character.is_control() && character != '\n';
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().map(|it| if is_control(it) { it.escape_debug().to_string() } else { it.to_string() }).collect()
}

/// As in `1,200 rows`.
fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
