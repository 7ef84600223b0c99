//! A connection's prepared statements, and what the gate holds for them between commands.

use std::collections::HashMap;
use std::mem;

use opensrv_mysql::ErrorKind;
use wharf_engine::{Parameter, Prepared, Statement};

use super::execution::{LongData, complete_parameters};
use super::gate::MAX_COMMAND_BYTES;
use super::packet::Fields;
use super::reply::Refusal;

/// MySQL's default. Drivers size their caches to stay below it.
const MAX_STATEMENTS: usize = 16_382;
/// For the text of all statements together, and again for all their long data.
const MAX_HELD_BYTES: usize = MAX_COMMAND_BYTES;
/// The command, the statement's id, a request for a cursor and a count of iterations.
const EXECUTE_HEAD_BYTES: usize = 1 + 4 + 1 + 4;

#[derive(Default)]
pub(super) struct PreparedStatements {
    entries: HashMap<u32, Entry>,
    /// It goes on after a reset, so that an old id never names a new statement.
    last_id: u32,
    text_bytes: usize,
    long_data_bytes: usize,
}

struct Entry {
    prepared: Prepared,
    text_bytes: usize,
    /// Two bytes for each parameter. A client sends them only when they change.
    types: Vec<u8>,
    /// opensrv would keep it through a reset.
    long_data: LongData,
    /// Long data gets no reply, so the next execution reports what went wrong with it.
    long_data_refusal: Option<Refusal>,
}

impl PreparedStatements {
    /// Returns the statement's id.
    pub(super) fn add(&mut self, prepared: Prepared, text_bytes: usize) -> Result<u32, Refusal> {
        if self.entries.len() >= MAX_STATEMENTS || self.text_bytes + text_bytes > MAX_HELD_BYTES {
            let limits = format!("{MAX_STATEMENTS} prepared statements, with {MAX_HELD_BYTES} bytes of text");
            let refusal = format!("A connection holds at most {limits}; close some");
            return Err(Refusal::new(ErrorKind::ER_MAX_PREPARED_STMT_COUNT_REACHED, refusal));
        }
        let id = self.next_id();
        self.text_bytes += text_bytes;
        let (types, long_data) = Default::default();
        self.entries.insert(id, Entry { prepared, text_bytes, types, long_data, long_data_refusal: None });
        Ok(id)
    }

    pub(super) fn ids(&self) -> Vec<u32> {
        self.entries.keys().copied().collect()
    }

    /// An execute command as opensrv can read it. This uses up the long data, even if it fails.
    pub(super) fn complete_execution(&mut self, command: &[u8]) -> Result<Vec<u8>, Refusal> {
        let (entry, long_data) = self.take_long_data(&mut Fields(&command[1..]))?;
        if let Some(refusal) = entry.long_data_refusal.take() {
            return Err(refusal);
        }
        let (head, given) = command.split_at_checked(EXECUTE_HEAD_BYTES).ok_or_else(Refusal::malformed)?;
        let (mut complete, count) = (head.to_vec(), entry.prepared.parameter_count());
        complete_parameters(Fields(given), count, &mut entry.types, &long_data, &mut complete)?;
        Ok(complete)
    }

    pub(super) fn bind(&self, id: u32, values: &[Parameter]) -> Result<Statement, Refusal> {
        Ok(self.entries.get(&id).ok_or_else(|| unknown(id))?.prepared.bind(values)?)
    }

    pub(super) fn add_long_data(&mut self, mut request: Fields) {
        let Ok(entry) = find(&mut self.entries, &mut request) else { return };
        let index = request.integer(2).map(|index| index as usize);
        match index.filter(|&index| index < entry.prepared.parameter_count()) {
            None => entry.long_data_refusal = Some(Refusal::wrong_arguments("long data was sent for no parameter")),
            Some(_) if self.long_data_bytes + request.0.len() > MAX_HELD_BYTES => {
                let reason = format!("its long data is more than 'max_allowed_packet' bytes ({MAX_HELD_BYTES})");
                entry.long_data_refusal = Some(Refusal::wrong_arguments(&reason));
            }
            Some(index) => {
                self.long_data_bytes += request.0.len();
                entry.long_data.entry(index).or_default().extend_from_slice(request.0);
            }
        }
    }

    pub(super) fn reset(&mut self, mut request: Fields) -> Result<(), Refusal> {
        self.take_long_data(&mut request)?.0.long_data_refusal = None;
        Ok(())
    }

    pub(super) fn refuse_fetch(&mut self, mut request: Fields) -> Refusal {
        find(&mut self.entries, &mut request).err().unwrap_or_else(|| {
            let refusal = "The statement has no open cursor: an execution sends all of its rows";
            Refusal::new(ErrorKind::ER_STMT_HAS_NO_OPEN_CURSOR, refusal)
        })
    }

    pub(super) fn close(&mut self, id: u32) {
        if let Some(entry) = self.entries.remove(&id) {
            self.text_bytes -= entry.text_bytes;
            self.long_data_bytes -= total_bytes(&entry.long_data);
        }
    }

    fn next_id(&mut self) -> u32 {
        loop {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            if !self.entries.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }

    fn take_long_data(&mut self, request: &mut Fields) -> Result<(&mut Entry, LongData), Refusal> {
        let entry = find(&mut self.entries, request)?;
        let long_data = mem::take(&mut entry.long_data);
        self.long_data_bytes -= total_bytes(&long_data);
        Ok((entry, long_data))
    }
}

fn find<'a>(entries: &'a mut HashMap<u32, Entry>, request: &mut Fields) -> Result<&'a mut Entry, Refusal> {
    let id = request.integer(4).ok_or_else(Refusal::malformed)? as u32;
    entries.get_mut(&id).ok_or_else(|| unknown(id))
}

fn unknown(id: u32) -> Refusal {
    Refusal::new(ErrorKind::ER_UNKNOWN_STMT_HANDLER, format!("Unknown prepared statement handler ({id})"))
}

fn total_bytes(long_data: &LongData) -> usize {
    long_data.values().map(Vec::len).sum()
}
