//! A Z-order curve through the values of a table's cluster columns, cut into cells with about as many rows each.
//!
//! The rows are halved at the median of the first column, each half at its median of the second, and
//! so on in turn. Taking medians, and not bits of the values, suits any type and any skew, and leaves
//! no two cells overlapping. With two columns and 64 cells, a value of either lies in 8.

use arrow::array::{Array, BinaryArray};

/// A cell's number takes one byte.
pub(super) const MAX_LEVELS: u32 = 8;

pub(super) enum Curve {
    Cell(u8),
    /// Rows whose encoded value in the column is below the bound come first.
    Cut {
        column: usize,
        bound: Vec<u8>,
        halves: Box<[Curve; 2]>,
    },
}

impl Curve {
    /// `sample` has the encoded values of each column.
    pub fn through(sample: &[BinaryArray], levels: u32) -> Self {
        Self::cut(sample, &mut Vec::from_iter(0..sample[0].len()), levels.min(MAX_LEVELS), 0, 0)
    }

    pub fn cell_of(&self, columns: &[BinaryArray], row: usize) -> u8 {
        let mut part = self;
        loop {
            match part {
                Self::Cell(cell) => return *cell,
                Self::Cut { column, bound, halves } => {
                    part = &halves[usize::from(columns[*column].value(row) >= &bound[..])]
                }
            }
        }
    }

    /// A column in which the rows all agree gives its turn to the next.
    fn cut(sample: &[BinaryArray], rows: &mut [usize], levels: u32, turn: usize, first_cell: u8) -> Self {
        for column in (turn..turn + sample.len()).map(|turn| turn % sample.len()).filter(|_| levels > 0) {
            let value = |row: usize| sample[column].value(row);
            rows.sort_by_key(|&row| value(row));
            let changes = (1..rows.len()).filter(|&at| value(rows[at - 1]) != value(rows[at]));
            let Some(middle) = changes.min_by_key(|at| at.abs_diff(rows.len() / 2)) else { continue };
            let bound = value(rows[middle]).to_vec();
            let (low, high) = rows.split_at_mut(middle);
            let half = |rows, first_cell| Self::cut(sample, rows, levels - 1, column + 1, first_cell);
            return Self::Cut {
                column,
                bound,
                halves: Box::new([half(low, first_cell), half(high, first_cell + (1 << (levels - 1)))]),
            };
        }
        Self::Cell(first_cell)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn cells_are_even_and_a_value_of_either_column_lies_in_few() {
        let column =
            |value: fn(u32) -> u32| BinaryArray::from_iter_values((0..4096).map(|row| value(row).to_be_bytes()));
        let columns = [column(|row| (row % 64).pow(4)), column(|_| 7), column(|row| row / 64)];
        let curve = Curve::through(&columns, 6);
        let cells: Vec<_> = (0..4096).map(|row| curve.cell_of(&columns, row)).collect();
        assert!((0..64).all(|cell| cells.iter().filter(|&&other| other == cell).count() == 64));
        assert_eq!(cells.iter().skip(5).step_by(64).collect::<HashSet<_>>().len(), 8);
        assert_eq!(cells[640..704].iter().collect::<HashSet<_>>().len(), 8);
    }
}
