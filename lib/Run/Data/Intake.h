// How one entry takes the given tensors.
#pragma once

#include "Data/Trim.h"

namespace gradfuse {

class Intake {
public:
  enum class Pace : std::uint8_t {
    Repeats,
    RowsOfBatch,
    ValuePerStep, ///< A list for a scalar, such as the learning rate.
  };
  struct Source {
    std::size_t port;
    /// Unless it repeats, it keeps the dtype of its file, and each batch is converted.
    Literal data;
    Pace pace;
    /// That of a batch of rows, with the axis of rows even if the port lacks it.
    Shape shape{};
  };

  /// Sorts the inputs into those that repeat, data sets and schedules. Refuses a shape that does
  /// not fit. With `takesFewerRows`, a data set may be smaller than a batch.
  Intake(const StepInterface &step, std::size_t entry, const GivenTensors &given,
         const std::optional<Trim> &trim, bool takesFewerRows);

  std::size_t entry;
  std::vector<Source> sources;
  /// Without a data set these are zero.
  std::int64_t rows = 0, batchSize = 0;
  /// Zero without --trim.
  std::int64_t length = 0;

private:
  Source sourceOf(std::size_t index, const Port &port, const Literal &given,
                  const std::optional<Trim> &trim, bool takesFewerRows);
  void joinDataSet(const Port &port, std::int64_t givenRows);

  std::string firstDataInput_;
};

} // namespace gradfuse
