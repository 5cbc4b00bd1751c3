// The examples of docs/cpp.md, which tests/test_docs.py finds here line for line.
#include <array>
#include <iostream>
#include <jlsketch/jlsketch.hpp>
#include <string_view>
#include <vector>

int main() try {
  using jlsketch::Projection;

  const auto p = Projection::srht(4096, 512, /*seed=*/7);
  std::vector<float> x(100 * 4096, 1.0F);
  std::vector<float> y(100 * 512);
  p.transform(x, y);  // 100 whole rows, on this thread
  p.transform(x, y, {.threads = jlsketch::default_threads()});
  const auto same = Projection::from_spec(p.spec());  // Python's p.spec works too

  const std::array parameters{jlsketch::Parameter{"rounds", 3U}};
  const auto chosen = Projection::make("srht", 4096, 512, /*seed=*/7, parameters);

  const std::vector<float> scale(4096, 0.5F);
  const auto batch = jlsketch::rows(x.data(), 100, 4096);
  jlsketch::preprocess(batch, batch, {.scale = scale, .normalize = true});
  if (x[0] != 1.0F / 64 || chosen != Projection::srht(4096, 512, 7, {.rounds = 3})) return 1;

  // The 100 columns of a row-major 4096 x 100 matrix.
  p.transform(jlsketch::columns(x.data(), 4096, 100), jlsketch::columns(y.data(), 512, 100));

  const auto rotation = Projection::rotation(4096, /*seed=*/1);
  rotation.transform(x, x);  // in place
  rotation.inverse(x, x);

  std::array wave{1.0, 2.0, 3.0, 4.0};
  jlsketch::fwht(wave, {.norm = jlsketch::Norm::ortho});  // 5, -1, -2, 0

  const std::vector<std::vector<std::string_view>> documents{{"red", "fox"}, {"lazy", "dog"}};
  const jlsketch::CsrMatrix<float> counts = jlsketch::hash_tokens(documents);
  std::vector<float> embedded(2 * 256);
  Projection::sparse_jl(counts.width, 256, /*seed=*/3).transform(counts.view(), embedded);

  std::vector<float> data(1000 * 128);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = static_cast<float>(i * i % 10007);
  const auto corpus = jlsketch::rows(data.data(), 1000, 128);
  const auto query = jlsketch::rows(data.data() + 5 * 128, 1, 128);

  const jlsketch::Index index({corpus, jlsketch::Metric::cosine});  // `data` must outlive it
  const jlsketch::Neighbours nearest = index.search(query, {.top = 3, .recall = 0.999});
  const jlsketch::Neighbours close = index.search(query, {.radius = 0.01});

  const jlsketch::Quantizer quantizer(128, /*seed=*/7, {.bits = 4});
  std::vector<std::uint8_t> codes(1000 * quantizer.code_size());
  quantizer.encode(corpus, codes);
  if (nearest.rows.at(0) != 5 || close.rows.at(0) != 5) return 1;

  std::cout << same.spec() << '\n';
  return same == p && wave[0] == 5 && embedded != std::vector<float>(embedded.size()) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
