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

/// Makes integers and long decimals twice as wide, for summing.
pub(crate) const WIDEN: &str = "widened";
/// Gives the sum of widened values their own type again, or fails with [`too_large`].
pub(crate) const NARROW: &str = "narrowed";

/// A job that meets this runs again, and keeps its sums wide.
pub(crate) fn too_large() -> Error {
    Error::new(ErrorKind::Overflow, "a sum is too large for an integer").hint("read its column as a float with --type")
}

pub(super) fn functions() -> Vec<Arc<ScalarUDF>> {
    let widened = |types: &[DataType]| match types[0] {
        DataType::Decimal128(26.., scale) => DataType::Decimal256(50, scale),
        ref integer if integer.is_integer() => DataType::Decimal128(21, 0),
        ref other => other.clone(),
    };
    // DataFusion gives a sum ten more digits than its terms.
    let narrowed = |types: &[DataType]| match types[0] {
        DataType::Decimal256(60, scale) => DataType::Decimal128(38, scale),
        DataType::Decimal128(31, 0) => DataType::Int64,
        ref other => other.clone(),
    };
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
