#include "datasets/download/transfer.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <thread>

namespace fedbench {
namespace {

/// The state of the write callback. It stores an exception, since none may pass through libcurl.
struct Receiver {
  const std::function<void(std::string_view)>& take;
  CURL* curl;
  std::uint64_t had;
  std::uint64_t seen = 0;  ///< The bytes of the current response so far.
  std::exception_ptr thrown;

  [[nodiscard]] long status() const {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* receiver) {
    constexpr long kWholeFile = 200;
    auto& self = *static_cast<Receiver*>(receiver);
    // A server may ignore the range and send the whole file, so skip the bytes that we have.
    const std::uint64_t known =
        self.status() == kWholeFile ? std::min<std::uint64_t>(self.had - self.seen, count) : 0;
    self.seen += count;
    try {
      self.take({bytes + known, count - known});
      self.had += count - known;
      return count;
    } catch (...) {
      self.thrown = std::current_exception();
      return 0;
    }
  }
};

bool may_pass(CURLcode code, long status) {
  if (code == CURLE_HTTP_RETURNED_ERROR) return status == 408 || status == 429 || status >= 500;
  constexpr std::array kPassing{
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_PARTIAL_FILE,
      CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,           CURLE_HTTP2,           CURLE_HTTP2_STREAM};
  return std::ranges::count(kPassing, code) > 0;
}

}  // namespace

void transfer(const std::string& address, const std::string& token, std::uint64_t had,
              const std::function<void(std::string_view)>& take) {
  constexpr long kSecondsToConnect = 20;
  constexpr long kSecondsOfSilence = 60;
  constexpr long kMaxRedirects = 10;
  constexpr long kNothingLeft = 416;
  constexpr int kRetries = 4;
  constexpr std::chrono::milliseconds kFirstWait(500);
  constexpr curl_off_t kLongestRetryAfter = 60;
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  Receiver receiver{take, curl, had};
  curl_easy_setopt(curl, CURLOPT_URL, address.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "fedbench");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSecondsOfSilence);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  // The curl program reads this variable, but its library does not.
  const char* bundle = std::getenv("CURL_CA_BUNDLE");
  if (bundle != nullptr && *bundle != '\0') curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);

  for (int failures = 0;; ++failures) {
    had = receiver.had;
    receiver.seen = 0;
    curl_easy_setopt(curl, CURLOPT_RANGE, had > 0 ? (std::to_string(had) + '-').c_str() : nullptr);
    const CURLcode code = curl_easy_perform(curl);
    if (receiver.thrown) std::rethrow_exception(receiver.thrown);
    if (code == CURLE_OK || (had > 0 && receiver.status() == kNothingLeft)) return;
    if (receiver.had > had) failures = 0;
    if (failures == kRetries || !may_pass(code, receiver.status())) {
      throw TransferFailed(
          without_passwords(reason.front() != '\0' ? reason.data() : curl_easy_strerror(code)));
    }
    curl_off_t asked = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &asked);
    std::this_thread::sleep_for(std::max<std::chrono::milliseconds>(
        kFirstWait * (1 << failures), std::chrono::seconds(std::min(asked, kLongestRetryAfter))));
  }
}

std::string without_passwords(std::string text) {
  const std::size_t end = text.rfind('@');
  if (end == std::string::npos) return text;
  const std::size_t scheme = text.find("://");
  const std::size_t start = scheme < end ? scheme + 3 : text.find_last_of(" '", end) + 1;
  return text.replace(start, end - start, "***");
}

}  // namespace fedbench
