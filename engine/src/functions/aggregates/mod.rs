//! Aggregate functions: DataFusion's where they agree with StarRocks', and otherwise built from them.

mod adapted;
mod digest;
mod finishing;
mod restated;
pub(super) mod windows;

use datafusion::functions_aggregate as df;

use super::entry::Entry;
use crate::expressions::call;

pub(super) fn functions() -> Vec<Entry> {
    vec![
        Entry::aggregate(&["count"], df::count::count_udaf()).doc(
            "* or [DISTINCT] x, ...",
            "The rows, or the values that are not NULL",
            "count(score)",
        ),
        Entry::rewritten(&["count_if"], restated::count_if).doc(
            "condition",
            "The rows for which a condition is true",
            "count_if(score > 75)",
        ),
        Entry::rewritten(&["multi_distinct_count"], |name, call| restated::distinct("count", name, call)).doc(
            "x",
            "`count(DISTINCT x)`",
            "multi_distinct_count(team)",
        ),
        Entry::aggregate(&["approx_count_distinct", "ndv"], adapted::approx_count_distinct()).doc(
            "x",
            "An estimate of `count(DISTINCT x)`, by HyperLogLog",
            "ndv(team)",
        ),
        Entry::aggregate(&["sum"], df::sum::sum_udaf()).doc("[DISTINCT] x", "The sum", "sum(score)"),
        Entry::rewritten(&["multi_distinct_sum"], |name, call| restated::distinct("sum", name, call)).doc(
            "x",
            "`sum(DISTINCT x)`",
            "multi_distinct_sum(score)",
        ),
        Entry::aggregate(&["avg"], adapted::avg()).doc(
            "[DISTINCT] x",
            "The mean, with the type and the places that `/` would give",
            "avg(score * 1.0)",
        ),
        Entry::aggregate(&["min"], df::min_max::min_udaf()).doc("x", "The least value", "min(name)"),
        Entry::aggregate(&["max"], df::min_max::max_udaf()).doc("x", "The greatest value", "max(score)"),
        Entry::rewritten(&["min_by"], restated::extreme_by).doc(
            "x, y",
            "`x` in a row with the least `y`",
            "min_by(name, score)",
        ),
        Entry::rewritten(&["max_by"], restated::extreme_by).doc(
            "x, y",
            "`x` in a row with the greatest `y`",
            "max_by(name, id)",
        ),
        Entry::aggregate(&["any_value"], df::any_value::any_value_udaf()).doc(
            "x",
            "One of the values",
            "any_value(length(name) > 1)",
        ),
        Entry::aggregate(&["bool_or", "boolor_agg"], df::bool_and_or::bool_or_udaf()).doc(
            "condition",
            "Whether any is true",
            "bool_or(score > 80)",
        ),
        Entry::aggregate(&["bool_and"], df::bool_and_or::bool_and_udaf()).doc(
            "condition",
            "Whether all are true",
            "bool_and(score > 80)",
        ),
        Entry::aggregate(&["bit_and"], df::bit_and_or_xor::bit_and_udaf()).doc(
            "n",
            "The bits that all integers have",
            "bit_and(score)",
        ),
        Entry::aggregate(&["bit_or"], df::bit_and_or_xor::bit_or_udaf()).doc(
            "n",
            "The bits that any has",
            "bit_or(id)",
        ),
        Entry::aggregate(&["bit_xor"], df::bit_and_or_xor::bit_xor_udaf()).doc(
            "n",
            "The bits that an odd number have",
            "bit_xor(id)",
        ),
        Entry::rewritten(&["group_concat"], restated::group_concat).doc(
            "[DISTINCT] x, ... [ORDER BY ...] [SEPARATOR s]",
            "The values joined, by commas unless a separator is given",
            "group_concat(DISTINCT score ORDER BY score DESC SEPARATOR '/')",
        ),
        Entry::aggregate(&["array_agg"], df::array_agg::array_agg_udaf()).rewriting(restated::array_agg).doc(
            "[DISTINCT] x [ORDER BY ...]",
            "An array of the values, NULLs included",
            "array_agg(score ORDER BY id)",
        ),
        Entry::rewritten(&["array_agg_distinct"], |name, call| restated::distinct("array_agg", name, call)).doc(
            "x",
            "`array_agg(DISTINCT x)`",
            "array_sort(array_agg_distinct(team))",
        ),
        Entry::rewritten(&["array_unique_agg"], restated::array_unique_agg).doc(
            "array",
            "The distinct elements of all the arrays",
            "array_sort(array_unique_agg([id % 2, 5]))",
        ),
        Entry::rewritten(&["map_agg"], restated::map_agg).doc(
            "key, x [ORDER BY ...]",
            "A map. Of a repeated key the last counts",
            "map_agg(team, name ORDER BY id)",
        ),
        Entry::rewritten(&["json_arrayagg"], |name, function| {
            Ok(call("to_json", vec![restated::array_agg(name, function)?]))
        })
        .doc("x [ORDER BY ...]", "`array_agg` as JSON", "json_arrayagg(score ORDER BY id)"),
        Entry::rewritten(&["json_objectagg"], |name, function| {
            Ok(call("to_json", vec![restated::map_agg(name, function)?]))
        })
        .doc("key, x", "`map_agg` as JSON", "json_objectagg(name, id)"),
        Entry::aggregate(&["percentile_cont"], df::percentile_cont::percentile_cont_udaf()).doc(
            "x, fraction",
            "A percentile of numbers, interpolated",
            "percentile_cont(score, 0.25)",
        ),
        Entry::rewritten(&["median"], restated::median).doc("x", "`percentile_cont(x, 0.5)`", "median(id)"),
        Entry::aggregate(&["percentile_disc"], adapted::percentile_disc()).doc(
            "x, fraction",
            "A percentile of any type: the greater of the two nearest values",
            "percentile_disc(name, 0.5)",
        ),
        Entry::aggregate(&["percentile_approx"], digest::percentile_approx()).rewriting(restated::of_all_numbers).doc(
            "x, fraction [, compression]",
            "An estimate, from 2,048 to 10,000 centroids, and by default the most",
            "percentile_approx(score, 0.5)",
        ),
        Entry::aggregate(&["variance", "var_pop", "variance_pop"], df::variance::var_pop_udaf()).doc(
            "x",
            "The variance of a population",
            "variance(id)",
        ),
        Entry::aggregate(&["var_samp", "variance_samp"], df::variance::var_samp_udaf()).doc(
            "x",
            "The variance of a sample",
            "round(var_samp(id), 4)",
        ),
        Entry::aggregate(&["stddev", "std", "stddev_pop"], df::stddev::stddev_pop_udaf()).doc(
            "x",
            "The standard deviation of a population",
            "round(stddev(id), 4)",
        ),
        Entry::aggregate(&["stddev_samp"], adapted::stddev_samp()).doc(
            "x",
            "The standard deviation of a sample",
            "round(stddev_samp(id), 4)",
        ),
        Entry::aggregate(&["covar_pop"], df::covariance::covar_pop_udaf()).rewriting(restated::of_all_numbers).doc(
            "x, y",
            "The covariance of a population",
            "round(covar_pop(id, score), 4)",
        ),
        Entry::aggregate(&["covar_samp"], df::covariance::covar_samp_udaf()).rewriting(restated::of_all_numbers).doc(
            "x, y",
            "The covariance of a sample",
            "round(covar_samp(id, score), 4)",
        ),
        Entry::aggregate(&["corr"], df::correlation::corr_udaf()).rewriting(restated::of_all_numbers).doc(
            "x, y",
            "Pearson's correlation",
            "round(corr(id, id * -2), 4)",
        ),
        Entry::aggregate(&["grouping", "grouping_id"], df::grouping::grouping_udaf()).doc(
            "column, ...",
            "A bit for each column that a row of `ROLLUP` or `CUBE` sums over",
            "SELECT grouping(team) AS g FROM scores GROUP BY ROLLUP (team) ORDER BY g",
        ),
        Entry::aggregate(&[], df::first_last::first_value_udaf()),
        restated::keyed().unlisted(),
    ]
}
