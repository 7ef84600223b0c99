//! A Stream Load's reply, and how to say it to a person.

use serde::Deserialize;

use super::counted;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Receipt {
    status: String,
    message: String,
    pub label: String,
    pub number_loaded_rows: u64,
    number_filtered_rows: u64,
    number_unselected_rows: u64,
    number_changed_values: u64,
    changed_values: Option<String>,
    first_errors: Vec<String>,
    #[serde(rename = "ErrorURL", alias = "WarningURL")]
    url: Option<String>,
    existing_job_status: Option<String>,
    existing_job: Option<Box<Receipt>>,
}

impl Receipt {
    pub fn is_success(&self) -> bool {
        self.status == "Success"
    }

    pub fn is_label_busy(&self) -> bool {
        self.existing_job_status.as_deref() == Some("RUNNING")
    }

    /// The load that has finished under this one's label.
    pub fn earlier(&self) -> Option<&Self> {
        self.existing_job.as_deref().filter(|_| self.existing_job_status.as_deref() == Some("FINISHED"))
    }

    /// For a label that this command itself may have used.
    pub fn into_first_try(self) -> Self {
        match (self.earlier().is_some(), self) {
            (true, Self { existing_job: Some(first), .. }) => Self { status: "Success".to_owned(), ..*first },
            (_, other) => other,
        }
    }

    /// Why it failed, without what the findings have said.
    pub fn reason(&self) -> String {
        let Some((_, counted)) = self.message.split_once("too many filtered rows. ") else {
            return self.message.clone();
        };
        let counted = counted.split(" First: ").next().unwrap_or(counted);
        format!("{counted} Mend them, or let the others in with --max-filter-ratio")
    }

    /// What did not arrive whole, a line for each finding.
    pub fn findings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.number_filtered_rows > 0 {
            lines.push(format!("{} rejected", counted(self.number_filtered_rows, "row")));
        }
        if self.number_unselected_rows > 0 {
            lines.push(format!("{} left out as blank, or by `where`", counted(self.number_unselected_rows, "row")));
        }
        if let Some(changes) = &self.changed_values {
            lines.push(format!("{} changed ({changes})", counted(self.number_changed_values, "value")));
        }
        lines.extend(self.first_errors.iter().map(|error| format!("  {error}")));
        lines.extend(self.url.iter().map(|url| format!("The whole log: {url}")));
        lines
    }
}
