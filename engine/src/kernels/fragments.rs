//! `LIKE '%one%two%'` as a search for each fragment in turn. Arrow compiles a regular expression for every batch.

use arrow::array::{Array, StringViewArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::Finder;

#[derive(Debug)]
pub(crate) struct Fragments(Vec<Finder<'static>>);

impl Fragments {
    /// `None` for a pattern of any other shape.
    pub fn of_pattern(pattern: &str) -> Option<Self> {
        let inner = pattern.strip_prefix('%')?.strip_suffix('%').filter(|inner| !inner.contains(['_', '\\']))?;
        Some(Self(inner.split('%').map(|fragment| Finder::new(fragment).into_owned()).collect()))
    }

    /// The rows that are not NULL and that match, or that do not.
    pub fn test(&self, values: &StringViewArray, wanted: bool) -> BooleanBuffer {
        let matches = |value: &str| {
            let after = |from: usize, fragment: &Finder| {
                Some(from + fragment.find(&value.as_bytes()[from..])? + fragment.needle().len())
            };
            self.0.iter().try_fold(0, after).is_some()
        };
        BooleanBuffer::collect_bool(values.len(), |row| values.is_valid(row) && matches(values.value(row)) == wanted)
    }
}

#[cfg(test)]
mod tests {
    use arrow::compute::kernels::comparison::like;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_arrow() {
        let mut random = StdRng::seed_from_u64(11);
        let mut text = |letters: &[char], most: usize| -> String {
            (0..random.random_range(0..most)).map(|_| *letters.choose(&mut random).unwrap()).collect()
        };
        let values: StringViewArray =
            (0..200).map(|row| (row % 9 != 0).then(|| text(&['a', 'b', 'é', '\n', '%'], 20))).collect();
        for _ in 0..200 {
            let pattern = format!("%{}%", text(&['a', 'b', 'é', '%'], 7));
            let expected = like(&values, &StringViewArray::new_scalar(&pattern)).unwrap();
            for wanted in [true, false] {
                let found = Fragments::of_pattern(&pattern).unwrap().test(&values, wanted);
                assert!(found.iter().eq(expected.iter().map(|truth| truth == Some(wanted))), "{pattern}");
            }
        }
        assert!(["%", "a%", "%a", "%a_%", r"%a\%"].iter().all(|other| Fragments::of_pattern(other).is_none()));
    }
}
