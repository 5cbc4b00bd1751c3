// Checks each call on a quantizer, and spreads it over threads.
#include "jlsketch/quantizer.hpp"

#include "codes/codec.hpp"
#include "codes/products.hpp"
#include "maps/finite.hpp"

namespace jlsketch {
namespace {

void check_width(const Codec& codec, const DenseView& x) {
  if (x.width() == codec.d) return;
  refuse("the input has ", x.width(), " features, but the quantizer has n_features=", codec.d);
}

size_t count_codes(const Codec& codec, std::span<const std::uint8_t> codes) {
  const size_t size = codec.code_size();
  if (codes.size() % size != 0) refuse(codes.size(), " bytes do not make whole codes of ", size);
  for (size_t row = 0; row < codes.size() / size; ++row) {
    const auto [norm, alignment, length, lean] = codec.factors(&codes[row * size]);
    if (norm >= 0 && alignment >= 0 && alignment <= 1 && length >= 1 &&
        std::isfinite(double{norm} + length + lean)) {
      continue;
    }
    refuse("code ", row, " has impossible factors: it is damaged, or of another quantizer");
  }
  return codes.size() / size;
}

DenseView as_vector(std::span<const std::uint8_t> codes) {
  return rows(codes.data(), 1, codes.size());
}

std::vector<RotatedQuery> rotate_all(const Codec& codec, const DenseView& queries, Range vectors,
                                     size_t first_number) {
  std::vector<RotatedQuery> rotated;
  for_each_row<double>(queries, vectors, {0, codec.d}, [&](size_t q, const double* row, auto) {
    require_measurable(queries, q, first_number + q, kernels<double>().dot(row, row, codec.d));
    rotated.push_back(codec.rotate(row));
  });
  return rotated;
}

}  // namespace

Quantizer::Quantizer(std::uint64_t n_features, std::uint64_t seed, CodeSettings settings,
                     std::span<const double> center)
    : codec_(std::make_shared<const Codec>(n_features, seed, settings, center)) {}

std::uint64_t Quantizer::n_features() const { return codec_->d; }
std::uint64_t Quantizer::n_components() const { return codec_->m; }
std::uint64_t Quantizer::seed() const { return codec_->seed; }
unsigned Quantizer::bits() const { return codec_->bits; }
std::span<const double> Quantizer::center() const { return codec_->centre; }
std::size_t Quantizer::code_size() const { return codec_->code_size(); }

void Quantizer::encode(const DenseView& x, std::span<std::uint8_t> codes,
                       const Options& options) const {
  check_width(*codec_, x);
  if (codes.size() % code_size() != 0 || codes.size() / code_size() != x.count()) {
    refuse(x.count(), " codes take ", code_size(), " bytes each, but there is room for ",
           codes.size(), " bytes");
  }
  check_overlap(x, rows(codes.data(), x.count(), code_size()), false);
  const Interruptible scope(&options.interrupt);
  codec_->encode(x, codes.data(), checked_threads(options), options.first_vector);
}

void Quantizer::decode(std::span<const std::uint8_t> codes, const OutputView& x,
                       const Options& options) const {
  const Codec& codec = *codec_;
  const size_t count = count_codes(codec, codes);
  check_output(x, count, codec.d);
  check_overlap(as_vector(codes), x, false);
  const unsigned threads =
      threads_worth(static_cast<double>(count * codec.d) * 4, checked_threads(options));
  const Interruptible scope(&options.interrupt);
  parallel_pieces(count, vectors_in<double>(256 << 10, codec.d), threads, [&](Range part) {
    const Scratch<double> row(codec.d);
    for (size_t i = part.begin; i < part.end; ++i) {
      codec.decode(&codes[i * code_size()], row.data());
      with_result_type(x, [&]<class T>(T) {
        copy_view<T>(rows(row.data(), 1, codec.d), slice(x, {i, i + 1}, {0, codec.d}));
      });
    }
  });
}

void Quantizer::estimate(const DenseView& queries, std::span<const std::uint8_t> codes,
                         Quantity quantity, const OutputView& values, const OutputView& errors,
                         const Options& options) const {
  const Codec& codec = *codec_;
  check_width(codec, queries);
  const size_t count = count_codes(codec, codes);
  if (count == 0) return;
  for (const OutputView& output : {values, errors}) {
    check_output(output, queries.count(), count);
    check_overlap(as_vector(codes), output, false);
    check_overlap(queries, output, false);
  }
  check_overlap(values, errors, false);
  if (values.dtype != errors.dtype) refuse("values and errors must have one type");
  const unsigned threads = checked_threads(options);
  const Interruptible scope(&options.interrupt);

  constexpr size_t kQueries = 256;  // enough to pay for unpacking the codes again
  for_each_aligned({0, queries.count()}, kQueries, [&](Range batch) {
    const auto rotated = rotate_all(codec, queries, batch, options.first_vector);
    const auto work = static_cast<double>(count * (batch.size() + 4) * (codec.m + 320)) / 16;
    parallel_pieces(count, codes_a_tile(codec), threads_worth(work, threads), [&](Range part) {
      const CodeProducts products(codec, rotated, &codes[part.begin * code_size()], part.size());
      with_result_type(values, [&]<class T>(T) {
        const Window<T> value(values, {batch, part});
        const Window<T> error(errors, {batch, part});
        for (size_t q = 0; q < batch.size(); ++q) {
          for (size_t i = 0; i < part.size(); ++i) {
            const Factors row = codec.factors(&codes[(part.begin + i) * code_size()]);
            const Estimate found = codec.estimate(quantity, row, rotated[q], products.at(q, i));
            value.line(q)[i] = static_cast<T>(found.value);
            error.line(q)[i] = static_cast<T>(found.error);
          }
          if (!kernels<T>().within(value.line(q), part.size(), std::numeric_limits<T>::max())) {
            refuse_overflow(options.first_vector + batch.begin + q, values.dtype);
          }
        }
        value.write_to(values);
        error.write_to(errors);
      });
    });
  });
}

}  // namespace jlsketch
