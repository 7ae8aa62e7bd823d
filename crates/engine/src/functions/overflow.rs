//! Integer arithmetic that never wraps around, as DataFusion's own silently does.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Datum};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DFSchema, Result as PlanResult};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, ScalarUDF};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::{function, strict_cast};
use crate::{Error, ErrorKind};

/// Makes integers 128 bits wide, for summing.
pub(crate) const WIDEN: &str = "widened";
/// Makes the sum of widened integers a plain integer again, or fails with [`too_large`].
pub(crate) const NARROW: &str = "narrowed";

/// DataFusion gives a sum ten more digits than its terms. No scan gives either precision.
const WIDENED: DataType = DataType::Decimal128(21, 0);
const SUMMED: DataType = DataType::Decimal128(31, 0);

/// A job that meets this runs again, and keeps its sums wide.
pub(crate) fn too_large() -> Error {
    Error::new(ErrorKind::Overflow, "a sum is too large for an integer").hint("read its column as a float with --type")
}

pub(super) fn functions() -> Vec<Arc<ScalarUDF>> {
    let widened = |types: &[DataType]| if types[0].is_integer() { WIDENED } else { types[0].clone() };
    let narrowed = |types: &[DataType]| if types[0] == SUMMED { DataType::Int64 } else { types[0].clone() };
    let cast = |name, to: fn(&[DataType]) -> DataType| {
        function(name, (1, 0), to, move |arguments| {
            strict_cast(&arguments[0], &to(&[arguments[0].data_type().clone()])).map_err(|_| too_large())
        })
    };
    let operators = [BinaryOperator::Plus, BinaryOperator::Minus, BinaryOperator::Multiply];
    [cast(WIDEN, widened), cast(NARROW, narrowed)].into_iter().chain(operators.iter().filter_map(checked)).collect()
}

fn checked(operator: &BinaryOperator) -> Option<Arc<ScalarUDF>> {
    type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;
    let (name, kernel): (_, Kernel) = match operator {
        BinaryOperator::Plus => ("checked_add", numeric::add),
        BinaryOperator::Minus => ("checked_subtract", numeric::sub),
        BinaryOperator::Multiply => ("checked_multiply", numeric::mul),
        _ => return None,
    };
    let body = move |arguments: &[ArrayRef]| {
        let result =
            kernel(&strict_cast(&arguments[0], &DataType::Int64)?, &strict_cast(&arguments[1], &DataType::Int64)?);
        result.map_err(|error| Error::other(error).hint("cast one side to DOUBLE or DECIMAL(38, 0)"))
    };
    Some(function(name, (2, 0), |_| DataType::Int64, body))
}

/// Plans `+`, `-` and `*` of signed integers as the checked functions.
#[derive(Debug)]
pub(crate) struct CheckedArithmetic;

impl ExprPlanner for CheckedArithmetic {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> PlanResult<PlannerResult<RawBinaryExpr>> {
        let is_integer = |side: &Expr| side.get_type(schema).is_ok_and(|data_type| data_type.is_signed_integer());
        Ok(match checked(&expr.op).filter(|_| is_integer(&expr.left) && is_integer(&expr.right)) {
            Some(function) => PlannerResult::Planned(function.call(vec![expr.left, expr.right])),
            None => PlannerResult::Original(expr),
        })
    }
}
