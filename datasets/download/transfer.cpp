#include "datasets/download/transfer.hpp"

#include <curl/curl.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>

namespace fedbench {
namespace {

/// No exception may pass through libcurl.
struct Receiver {
  const std::function<void(std::string_view)>& take;
  std::exception_ptr thrown;

  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* receiver) {
    auto& self = *static_cast<Receiver*>(receiver);
    try {
      self.take({bytes, count});
      return count;
    } catch (...) {
      self.thrown = std::current_exception();
      return 0;
    }
  }
};

}  // namespace

void transfer(const std::string& address, const std::function<void(std::string_view)>& take) {
  constexpr long kSecondsToConnect = 20;
  constexpr long kSecondsOfSilence = 60;
  constexpr long kMostRedirects = 10;
  Receiver receiver{take};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, address.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "fedbench");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMostRedirects);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSecondsOfSilence);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  // The curl program reads this variable, but its library does not.
  const char* bundle = std::getenv("CURL_CA_BUNDLE");
  if (bundle != nullptr && *bundle != '\0') curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
  const CURLcode code = curl_easy_perform(curl);
  if (receiver.thrown) std::rethrow_exception(receiver.thrown);
  if (code != CURLE_OK) {
    throw TransferFailed(reason.front() != '\0' ? reason.data() : curl_easy_strerror(code));
  }
}

}  // namespace fedbench
