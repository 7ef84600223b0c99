//! Whether a scan's files, read one after another, give their rows in the order of the sort key.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, IsNullExpr, lit};
use datafusion::physical_expr::{PhysicalExprRef, conjunction};
use wharf_catalog::Scalar;

use super::{Chosen, Source, Test};
use crate::table::scalar;
use crate::table::statistics::recorded;

pub(super) struct KeyOrder {
    /// Indexes among the files on disk.
    pub files: Vec<usize>,
    /// The positions of the columns by which the rows then ascend, with NULL first.
    pub columns: Vec<usize>,
    /// Of the first column in each file.
    bounds: Vec<(Scalar, Scalar)>,
}

impl KeyOrder {
    pub fn of(source: &Source) -> Option<Self> {
        let mut columns = source.sort_key();
        let first = source.column(*columns.first().filter(|_| source.inline.is_empty())?)?;
        let describe = |(index, chosen): (usize, &Chosen)| {
            let is_sorted = chosen.file.contents.sorted_by.as_deref() == Some(source.definition.file_order());
            let known = recorded(&chosen.file, first).filter(|_| is_sorted)?;
            Some((known.range.clone()?, known.nulls != Some(0), index))
        };
        let mut files = source.on_disk.iter().enumerate().map(describe).collect::<Option<Vec<_>>>()?;
        files.sort();
        for ((before, ..), (after, has_nulls, _)) in files.iter().zip(files.iter().skip(1)) {
            if before.1 > after.0 || *has_nulls {
                return None;
            }
            if before.1 == after.0 {
                columns.truncate(1);
            }
        }
        let (bounds, files) = files.into_iter().map(|(bounds, _, index)| (bounds, index)).unzip();
        Some(Self { files, columns, bounds })
    }

    /// For each lane a test of the first column, such that every row passes one and each about as many.
    pub fn ranges(&self, source: &Source, lanes: usize) -> Option<Vec<Arc<Test>>> {
        let cuts = (1..lanes).map(|lane| self.key_after(source, source.rows() * lane as u64 / lanes as u64));
        let cuts = cuts.collect::<Option<Vec<_>>>()?;
        let key: PhysicalExprRef = Arc::new(Column::new(source.schema.field(self.columns[0]).name(), self.columns[0]));
        let binary = |left, op, right| Arc::new(BinaryExpr::new(left, op, right)) as PhysicalExprRef;
        let range = |lane: usize| {
            let above = lane.checked_sub(1).map(|cut| binary(key.clone(), Operator::Gt, lit(cuts[cut].clone())));
            let up_to = cuts.get(lane).map(|cut| binary(key.clone(), Operator::LtEq, lit(cut.clone())));
            let mut test = conjunction(above.into_iter().chain(up_to));
            if lane == 0 {
                test = binary(test, Operator::Or, Arc::new(IsNullExpr::new(key.clone())));
            }
            Test::by_names(test, &source.schema).ok().map(Arc::new)
        };
        (0..lanes).filter(|_| lanes > 1).map(range).collect()
    }

    /// It takes numbers to be spread evenly within a file. Text is cut only between files.
    fn key_after(&self, source: &Source, mut rows: u64) -> Option<ScalarValue> {
        let mut files = self.files.iter().map(|&index| source.on_disk[index].rows()).zip(&self.bounds);
        let (held, bounds) = files.find(|(held, _)| rows.checked_sub(*held).map(|rest| rows = rest).is_none())?;
        let key = match *bounds {
            (Scalar::Int(least), Scalar::Int(greatest)) => {
                let span = greatest.checked_sub(least)?.checked_mul(rows.into())?;
                Scalar::Int(least + span / i128::from(held))
            }
            _ if self.files.len() > 1 => if rows < held / 2 { &bounds.0 } else { &bounds.1 }.clone(),
            _ => return None,
        };
        let column_type = &source.column(self.columns[0])?.column_type;
        ScalarValue::try_from_array(&scalar::to_array([&key].into_iter(), column_type).ok()?, 0).ok()
    }
}
