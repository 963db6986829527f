#include <fmt/format.h>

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
    advice += fmt::format("\n  {}\n    and copy it to {}", without_passwords(download.address),
                          place_for_copy(download).string());
  }
  return advice + "\nThen run this command again, which checks and unpacks it.";
}

void fetch_with_progress(const Download& download, const std::string& mirror) {
  const auto bytes = static_cast<double>(download.bytes);
  const std::string source = source_of(download, mirror);
  Progress progress(stderr);
  progress.say(fmt::format("{}: {} from {}", download.name, format_bytes(bytes), source));
  progress.begin(download.file, bytes);
  fetch(download, mirror, [&](std::size_t more) { progress.advance(static_cast<double>(more)); });
  progress.end();
  if (source == place_for_copy(download)) progress.say(source + " is no longer needed");
}

void describe(const Download& download) {
  const std::filesystem::path target = cache_folder() / download.target;
  fmt::print("{}: {}\n  at       {}\n  credit   {}\n  licence  {}\n", download.name,
             download.summary, target.string(), download.credit, download.licence);
  if (download.sha256.empty()) {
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
      throw TransferFailed(fmt::format("cannot download {}: {}\n{}", download.file, error.what(),
                                       offline_advice(wanted)));
    }
    describe(download);
  }
  const bool weights = wanted.front().is_weights();
  fmt::print("Use it with {}\n", weights ? fmt::format("--set model.weights={}", kImageNetWeights)
                                         : "--data " + options.name);
}

}  // namespace fedbench
