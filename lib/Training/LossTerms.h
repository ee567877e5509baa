// What a loss is the mean of, be it one of --loss or the model's own. A batch that is computed in
// parts weighs each part by its *terms*.
#pragma once

#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse::training {

/// The number of terms that `loss` is the mean of, or null if it is their sum. Warns if the graph
/// does not show that number, and then takes the rows of the batch.
Expr countTerms(Expr loss, ValuesRef variables, std::string_view flag,
                const Diagnostics &diagnostics);

/// The same loss, except that its gradient is zero and not NaN where it has no terms.
Expr withoutDivisionByZero(Expr loss, ValuesRef variables);

} // namespace gradfuse::training
