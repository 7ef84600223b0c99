use std::str::FromStr;

use serde::Deserialize;

/// An amount such as `512MB` or `1.5GB`. Units are powers of 1024, and a bare number is bytes.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct MemorySize(u64);

impl MemorySize {
    pub(super) fn bytes(self) -> u64 {
        self.0
    }
}

impl FromStr for MemorySize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refusal = || format!("'{text}' is not a size of at least 1MB; write one such as 512MB or 4GB");
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit_bytes: u64 = match unit.trim().to_ascii_uppercase().as_str() {
            "" | "B" => 1,
            "K" | "KB" | "KIB" => 1 << 10,
            "M" | "MB" | "MIB" => 1 << 20,
            "G" | "GB" | "GIB" => 1 << 30,
            "T" | "TB" | "TIB" => 1 << 40,
            _ => return Err(refusal()),
        };
        let bytes = (number.trim().parse::<f64>().map_err(|_| refusal())? * unit_bytes as f64) as u64;
        // Anything smaller is a forgotten unit.
        if bytes >= 1 << 20 { Ok(Self(bytes)) } else { Err(refusal()) }
    }
}

impl TryFrom<String> for MemorySize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_spellings() {
        for text in ["1.5GB", "1.5 gib", "1536m", "1610612736"] {
            assert_eq!(text.parse::<MemorySize>().unwrap().bytes(), 3 << 29, "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "GB", "4", "-1GB", "0MB", "4 apples", "NaN", "80%"] {
            assert!(text.parse::<MemorySize>().is_err(), "{text}");
        }
    }
}
