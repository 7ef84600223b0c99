//! The numbers of AUTO_INCREMENT columns. They are reserved ahead, so that most need no sync and a
//! crash repeats none. A restart skips the rest of a reservation.

use std::ops::Range;

use rusqlite::params;

use crate::store::{execute, rows};
use crate::{Catalog, Error, Result, TableId};

const MIN_RESERVED: i64 = 1000;
/// A reservation lasts for this many calls like the one that made it.
const RESERVED_CALLS: i64 = 64;

impl Catalog {
    /// Numbers that the table has never had, none of them below `least`. With a `count` of 0 it only skips ahead.
    pub fn take_numbers(&self, table: TableId, count: i64, least: i64) -> Result<Range<i64>> {
        let mut spare = self.spare_numbers.lock();
        let known = match spare.get(&table) {
            Some(known) => known.clone(),
            None => {
                let query = "SELECT next_number FROM tables WHERE id = ?";
                let next = self.store.read(|sql| rows(sql, query, [table], |row| row.get(0)))?.pop().unwrap_or(0);
                next..next
            }
        };
        let start = known.start.max(least);
        let end = start.checked_add(count).ok_or_else(|| Error::Conflict("AUTO_INCREMENT has run out".to_owned()))?;
        let mut reserved = known.end;
        if end > reserved {
            reserved = end.saturating_add(MIN_RESERVED.max(count * RESERVED_CALLS));
            let reserve = "UPDATE tables SET next_number = ? WHERE id = ?";
            self.store.write(|sql| execute(sql, reserve, params![reserved, table]))?;
        }
        spare.insert(table, end..reserved);
        Ok(start..end)
    }
}
