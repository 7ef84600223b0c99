//! Finds the cheapest order for some inner joins.
//!
//! Up to ten inputs, every bushy tree is considered, by dynamic programming over subsets. With
//! more, the pair with the smallest result is joined until ten are left.

use std::rc::Rc;

use super::estimates::{PASSING_SHARE, Values, matching};

/// A set of inputs, one bit for each.
pub(super) type Inputs = u64;

const MAX_SEARCHED: usize = 10;
/// Putting a row into a join's table costs this many times as much as looking one up.
const BUILD_COST: f64 = 3.0;
/// Pairing rows without a key is ruinous if an estimate is wrong, so it is the last resort.
const UNKEYED_COST: f64 = 1000.0;

pub(super) struct Problem {
    pub rows: Vec<f64>,
    /// Each is a set of expressions that must all be equal, with the inputs that each reads.
    pub keys: Vec<Vec<(Inputs, Values)>>,
    /// The inputs that each other condition reads.
    pub filters: Vec<Inputs>,
}

pub(super) struct Tree {
    pub inputs: Inputs,
    pub rows: f64,
    /// The side that builds, and the side that probes. None for a single input.
    pub sides: Option<(Rc<Tree>, Rc<Tree>)>,
    cost: f64,
    /// For each of the problem's keys, its values if these inputs have it.
    keys: Vec<Option<Values>>,
}

pub(super) fn covers(inputs: Inputs, needed: Inputs) -> bool {
    needed & !inputs == 0
}

impl Tree {
    fn shares_key(&self, other: &Self) -> bool {
        self.keys.iter().zip(&other.keys).any(|(own, other)| own.is_some() && other.is_some())
    }

    /// Without the cost of the result, which is the same however its inputs are divided.
    fn cost_with(&self, other: &Self) -> f64 {
        let joining = match self.shares_key(other) {
            true => BUILD_COST * self.rows.min(other.rows) + self.rows.max(other.rows),
            false => UNKEYED_COST * (self.rows * other.rows + UNKEYED_COST),
        };
        self.cost + other.cost + joining
    }
}

impl Problem {
    pub fn solve(&self) -> Rc<Tree> {
        let mut trees: Vec<_> =
            self.rows.iter().enumerate().map(|(index, &rows)| self.input(1 << index, rows)).collect();
        while trees.len() > MAX_SEARCHED {
            let pairs = (0..trees.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
            let joins = pairs.map(|(first, second)| {
                (!trees[first].shares_key(&trees[second]), self.join(&trees[first], &trees[second]), first, second)
            });
            let smallest = joins.min_by(|a, b| a.0.cmp(&b.0).then(a.1.rows.total_cmp(&b.1.rows)));
            let (_, joined, first, second) = smallest.expect("there are several trees");
            trees[first] = joined;
            trees.remove(second);
        }
        let mut best: Vec<Rc<Tree>> = vec![trees[0].clone()];
        for set in 1usize..1 << trees.len() {
            let lowest = set & set.wrapping_neg();
            // Every way to divide the set, with its lowest member always on the first side.
            let next = |rest: &usize| Some((rest - 1) & (set ^ lowest)).filter(|&rest| rest > 0);
            let divisions = std::iter::successors(Some(set ^ lowest).filter(|&rest| rest > 0), next);
            let priced = divisions.map(|rest| (best[set ^ rest].cost_with(&best[rest]), rest));
            best.push(match priced.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((_, rest)) => self.join(&best[set ^ rest], &best[rest]),
                None => trees[lowest.ilog2() as usize].clone(),
            });
        }
        best.pop().expect("the last set is the whole")
    }

    fn input(&self, inputs: Inputs, rows: f64) -> Rc<Tree> {
        let keys = (0..self.keys.len()).map(|key| self.first_values(key, inputs)).collect();
        Rc::new(Tree { inputs, rows, sides: None, cost: 0.0, keys })
    }

    fn first_values(&self, key: usize, inputs: Inputs) -> Option<Values> {
        self.keys[key].iter().find(|(needed, _)| covers(inputs, *needed)).map(|(_, values)| *values)
    }

    fn join(&self, first: &Rc<Tree>, second: &Rc<Tree>) -> Rc<Tree> {
        let (inputs, pairs) = (first.inputs | second.inputs, first.keys.iter().zip(&second.keys));
        let (chance, shared) = matching(&pairs.clone().filter_map(|(own, other)| own.zip(*other)).collect::<Vec<_>>());
        let is_new = |&&needed: &&Inputs| {
            covers(inputs, needed) && !covers(first.inputs, needed) && !covers(second.inputs, needed)
        };
        let filtered = PASSING_SHARE.powi(self.filters.iter().filter(is_new).count() as i32);
        let rows = (first.rows * second.rows * chance * filtered).clamp(1.0, 1e100);
        let mut shared = shared.into_iter();
        let values = |(key, (own, other)): (usize, (&Option<Values>, &Option<Values>))| {
            let values = if own.is_some() && other.is_some() { shared.next() } else { own.or(*other) };
            values.or_else(|| self.first_values(key, inputs)).map(|values| values.within(rows))
        };
        let keys = pairs.enumerate().map(values).collect();
        let (build, probe) = if first.rows <= second.rows { (first, second) } else { (second, first) };
        let (sides, cost) = (Some((build.clone(), probe.clone())), first.cost_with(second) + rows);
        Rc::new(Tree { inputs, rows, sides, cost, keys })
    }
}
