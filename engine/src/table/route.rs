//! Finds the partition that each row belongs to.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use arrow::array::ArrayRef;
use wharf_catalog::{Bounds, ColumnType, PartitionSpec, Partitioning, Scalar};

use super::{WriteTarget, scalar};
use crate::error::{Error, Result};
use crate::periods;

/// The most partitions that one statement or load may create.
pub(crate) const MAX_NEW_PARTITIONS: usize = 4096;
const MAX_NAME_CHARACTERS: usize = 50;

pub(crate) struct Router {
    partitioning: Partitioning,
    positions: Vec<usize>,
    types: Vec<ColumnType>,
    partitions: Vec<PartitionSpec>,
    existing: usize,
    by_lower_bound: BTreeMap<Vec<Scalar>, u32>,
    by_value: HashMap<Vec<Scalar>, u32, foldhash::fast::RandomState>,
}

impl Router {
    pub fn new(target: &WriteTarget) -> Self {
        let (schema, partitioning) = (&target.schema, target.schema.partitioning.clone());
        let mut router = Self {
            positions: schema.positions(partitioning.columns()),
            types: schema
                .columns_with(partitioning.columns())
                .iter()
                .map(|column| column.column_type.clone())
                .collect(),
            partitioning,
            partitions: Vec::new(),
            existing: target.partitions.len(),
            by_lower_bound: BTreeMap::new(),
            by_value: HashMap::default(),
        };
        for partition in &target.partitions {
            router.add(partition.clone());
        }
        router
    }

    pub fn partition(&self, index: u32) -> &PartitionSpec {
        &self.partitions[index as usize]
    }

    /// For each row of a table's columns, the index of the known partition that holds it.
    pub fn find(&mut self, columns: &[ArrayRef]) -> Result<Vec<Option<u32>>> {
        let mut found = Vec::new();
        self.for_each_key(columns, |router, key| {
            found.push(router.look_up(key, found.last().copied().flatten()));
            Ok(())
        })?;
        Ok(found)
    }

    /// Like [`find`](Self::find), but describes a new partition where the table makes its own.
    pub fn assign(&mut self, columns: &[ArrayRef]) -> Result<Vec<u32>> {
        if self.positions.is_empty() {
            return Ok(vec![0; columns[0].len()]);
        }
        let mut assigned = Vec::new();
        self.for_each_key(columns, |router, key| {
            let found = router.look_up(key, assigned.last().copied());
            assigned.push(found.map_or_else(|| router.create(key), Ok)?);
            Ok(())
        })?;
        Ok(assigned)
    }

    fn for_each_key(
        &mut self,
        columns: &[ArrayRef],
        mut visit: impl FnMut(&mut Self, &[Scalar]) -> Result<()>,
    ) -> Result<()> {
        let readers = self.positions.iter().map(|&position| scalar::reader(&columns[position]));
        let readers = readers.collect::<Result<Vec<_>>>()?;
        let mut key = Vec::new();
        (0..columns[0].len()).try_for_each(|row| {
            key.clear();
            key.extend(readers.iter().map(|read| read(row)));
            visit(self, &key)
        })
    }

    /// Rows often come in runs, so the `previous` row's partition is tried first.
    fn look_up(&self, key: &[Scalar], previous: Option<u32>) -> Option<u32> {
        let holds = |index: &u32| self.partition(*index).bounds.holds(key);
        let by_range =
            || self.by_lower_bound.range::<[Scalar], _>((Bound::Unbounded, Bound::Included(key))).next_back();
        let listed = self.by_value.get(key).copied();
        listed.or_else(|| previous.filter(holds)).or_else(|| by_range().map(|(_, index)| *index).filter(holds))
    }

    fn create(&mut self, key: &[Scalar]) -> Result<u32> {
        if self.partitions.len() - self.existing >= MAX_NEW_PARTITIONS {
            return Err(too_many_partitions());
        }
        let partition = match (&self.partitioning, key) {
            (Partitioning::AutoList(_), _) | (Partitioning::AutoRange { .. }, [Scalar::Null]) => {
                Some(PartitionSpec { name: self.name_for(key), bounds: Bounds::List(vec![key.to_vec()]) })
            }
            (Partitioning::AutoRange { unit, step, .. }, [value]) => {
                periods::period_holding(value, *unit, *step, &self.types[0])
            }
            _ => None,
        };
        Ok(self.add(partition.ok_or_else(|| Error::internal("a row that no partition holds reached the writer"))?))
    }

    /// Two values may get one name. The commit tells them apart by their bounds, and numbers the second.
    fn name_for(&self, key: &[Scalar]) -> String {
        let part = |(value, column_type): (&Scalar, &ColumnType)| match scalar::to_text(value, column_type) {
            None => "null".to_owned(),
            Some(text) if column_type.is_temporal() => text.replace(|c: char| !c.is_ascii_digit(), ""),
            Some(text) => text.replace(|c: char| !c.is_alphanumeric(), "_"),
        };
        let parts: Vec<_> = key.iter().zip(&self.types).map(part).collect();
        format!("p{}", parts.join("_")).chars().take(MAX_NAME_CHARACTERS).collect()
    }

    fn add(&mut self, partition: PartitionSpec) -> u32 {
        let index = self.partitions.len() as u32;
        match &partition.bounds {
            Bounds::All => _ = self.by_value.insert(Vec::new(), index),
            Bounds::List(keys) => self.by_value.extend(keys.iter().map(|key| (key.clone(), index))),
            Bounds::Range { lower, .. } => _ = self.by_lower_bound.insert(lower.clone(), index),
        }
        self.partitions.push(partition);
        index
    }
}

pub(crate) fn too_many_partitions() -> Error {
    Error::invalid(format!(
        "One statement may create at most {MAX_NEW_PARTITIONS} partitions; use larger partitions, or several statements"
    ))
}
