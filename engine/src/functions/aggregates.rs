//! DataFusion's aggregate functions, under the names that StarRocks gives them.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::error::Result;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};

/// Every aggregate function. No two share a name or an alias.
pub(crate) fn aggregate_functions() -> Vec<Arc<AggregateUDF>> {
    let named = |function: Arc<AggregateUDF>| {
        let aliases: &[&'static str] = match function.name() {
            "stddev" => return Arc::new(SampleDeviation(function).into()),
            "stddev_pop" => &["stddev", "std"],
            "var_pop" => &["variance", "variance_pop"],
            "var" => &["variance_samp"],
            "approx_distinct" => &["approx_count_distinct", "ndv"],
            _ => return function,
        };
        Arc::new(Arc::unwrap_or_clone(function).with_aliases(aliases.iter().copied()))
    };
    SessionStateDefaults::default_aggregate_functions().into_iter().map(named).collect()
}

/// DataFusion's `stddev` without that name, which in MySQL means the population's.
#[derive(Debug, PartialEq, Eq, Hash)]
struct SampleDeviation(Arc<AggregateUDF>);

impl AggregateUDFImpl for SampleDeviation {
    fn name(&self) -> &str {
        "stddev_samp"
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(args)
    }
}
