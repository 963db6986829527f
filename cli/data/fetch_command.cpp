#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>

#include "cli/data/commands.hpp"
#include "core/number_text.hpp"
#include "datasets/download/fetch.hpp"
#include "datasets/download/transfer.hpp"
#include "record/weight_store.hpp"
#include "runtime/progress.hpp"

namespace fedbench {
namespace {

bool is_fetched(const Download& download) {
  return std::filesystem::exists(cache_folder() / download.target);
}

std::string offline_advice(const std::vector<Download>& wanted) {
  std::string advice = "With no network here, download on another machine";
  for (const Download& download : wanted) {
    if (is_fetched(download)) continue;
    for (const Download& file : download.files()) {
      advice += fmt::format("\n  {}\n    and copy it to {}", without_passwords(file.address),
                            place_for_copy(file).string());
    }
  }
  return advice + "\nThen run this command again, which checks and unpacks it.";
}

void fetch_with_progress(const Download& download, const std::string& mirror) {
  const auto bytes = static_cast<double>(download.bytes);
  std::vector<std::string> sources;
  for (const Download& file : download.files()) sources.push_back(source_of(file, mirror));
  Progress progress(stderr);
  progress.say(
      fmt::format("{}: {} from {}", download.name, format_bytes(bytes), fmt::join(sources, ", ")));
  progress.begin(download.name, bytes);
  fetch(download, mirror, [&](std::size_t more) { progress.advance(static_cast<double>(more)); });
  progress.end();
  for (const Download& file : download.files()) {
    const std::string copy = place_for_copy(file);
    if (std::filesystem::exists(copy)) progress.say(copy + " is no longer needed");
  }
}

void describe(const Download& download) {
  const std::filesystem::path target = cache_folder() / download.target;
  fmt::print("{}: {}\n  at       {}\n  credit   {}\n  licence  {}\n", download.name,
             download.summary, target.string(), download.credit, download.licence);
  if (download.is_weights() && download.sha256.empty()) {
    fmt::print("  sha256   {}, which is not pinned: compare it with the publisher's\n",
               hash_of_file(target));
  }
}

}  // namespace

void fetch_command(const FetchOptions& options) {
  const std::vector<Download> wanted = downloads_named(options.name);
  for (const Download& download : wanted) {
    const Cached cached = check_cache(download);
    const std::string target = cache_folder() / download.target;
    if (cached == Cached::changed) {
      fmt::print(stderr, "{0} is not what was downloaded, and becomes {0}.changed\n", target);
    } else if (cached == Cached::unchecked) {
      fmt::print(stderr, "{} has no checksum beside it: remove it to fetch a checked copy\n",
                 target);
    }
    try {
      if (cached == Cached::absent || cached == Cached::changed) {
        fetch_with_progress(download, options.mirror);
      }
    } catch (const TransferFailed& error) {
      throw TransferFailed(fmt::format("cannot download {}: {}\n{}", download.name, error.what(),
                                       offline_advice(wanted)));
    }
    describe(download);
  }
  const bool weights = wanted.front().is_weights();
  fmt::print("Use it with {}\n", weights ? fmt::format("--set model.weights={}", kImageNetWeights)
                                         : "--data " + options.name);
}

}  // namespace fedbench
