// HttpClient, through libcurl. The fuzz targets link another in its place.
#include <dlfcn.h>
#include <fmt/core.h>

#include "os/cutoff.hpp"
#include "os/text.hpp"
#include "sensors/node/http.hpp"

#if __has_include(<curl/curl.h>) && !defined(JOBMETER_WITHOUT_CURL)
#include <curl/curl.h>

namespace jobmeter::sensors {
namespace {

#ifdef __APPLE__
constexpr const char* kLibrary = "libcurl.4.dylib";
#else
constexpr const char* kLibrary = "libcurl.so.4";
#endif

constexpr int kMostRedirects = 3;

/// It is never unloaded, since its TLS library leaves handlers behind.
struct Curl {
  void* find(const char* name) const {
    void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
    if (symbol != nullptr) return symbol;
    throw Unavailable{"absent", fmt::format("cannot load {}", kLibrary), "Install libcurl."};
  }

  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define LOAD(name) \
  decltype(&curl_##name) name = reinterpret_cast<decltype(&curl_##name)>(find("curl_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  LOAD(global_init);
  LOAD(easy_init);
  LOAD(easy_reset);
  LOAD(easy_setopt);
  LOAD(easy_getinfo);
  LOAD(easy_strerror);
  LOAD(easy_cleanup);
  LOAD(multi_init);
  LOAD(multi_add_handle);
  LOAD(multi_perform);
  LOAD(multi_wait);
  LOAD(multi_info_read);
  LOAD(multi_remove_handle);
  LOAD(multi_cleanup);
  LOAD(slist_append);
  LOAD(slist_free_all);
#undef LOAD
  CURLcode started = global_init(CURL_GLOBAL_DEFAULT);
};

const Curl& curl() {
  static const Curl loaded;
  return loaded;
}

struct Receiver {
  static std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t size, Receiver* self) {
    if (self->reply.body.size() + size > self->most_bytes) return 0;
    self->reply.body.append(bytes, size);
    return size;
  }

  static std::size_t take_header(char* bytes, std::size_t /*one*/, std::size_t size,
                                 Receiver* self) {
    std::string_view line(bytes, size);
    const std::string name = lower_case(take_until(line, ':'));
    if (name == "location") self->reply.location = trim(line);
    // The token goes back in a header, which it must not end.
    if (name == "x-auth-token") self->reply.token = trim(take_until(line, '\r'));
    return size;
  }

  std::size_t most_bytes;
  HttpReply reply;
};

Unavailable explain(CURLcode code, const std::string& origin, const HttpRequest& request) {
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
    return {"denied", fmt::format("the certificate of {} is not trusted", origin), ""};
  if (code == CURLE_WRITE_ERROR) {
    return {"failed", fmt::format("{} sent more than {} MiB", origin, request.most_bytes >> 20),
            "Check the URL."};
  }
  return {"failed", fmt::format("no answer from {}: {}", origin, curl().easy_strerror(code)),
          "Check the URL, and that this host can reach it."};
}

}  // namespace

struct HttpClient::Connection {
  // NOLINTNEXTLINE(bugprone-exception-escape): the library was loaded before this was made
  ~Connection() {
    curl().easy_cleanup(easy);
    curl().multi_cleanup(multi);
  }

  template <typename Value>
  void set(CURLoption option, Value value) const {
    curl().easy_setopt(easy, option, value);
  }

  /// Unlike curl_easy_perform, it heeds the cutoff at once.
  CURLcode perform(const os::Cutoff* cutoff) const {
    curl().multi_add_handle(multi, easy);
    int count = 0;
    while ((cutoff == nullptr || !cutoff->has_passed()) &&
           curl().multi_perform(multi, &count) == CURLM_OK && count > 0) {
      curl().multi_wait(multi, nullptr, 0, 50, &count);
      if (count == 0) os::sleep_ns(kMillisecond);  // with no socket yet, it has not waited
    }
    const CURLMsg* message = curl().multi_info_read(multi, &count);
    const CURLcode code = message != nullptr ? message->data.result : CURLE_OPERATION_TIMEDOUT;
    curl().multi_remove_handle(multi, easy);
    return code;
  }

  HttpReply exchange(const std::string& origin, const Trust& trust,
                     const HttpRequest& request) const {
    curl_slist* headers = curl().slist_append(nullptr, "Accept: application/json");
    const auto add_header = [&](const std::string& line) {
      headers = curl().slist_append(headers, line.c_str());
    };
    curl().easy_reset(easy);
    set(CURLOPT_URL, (origin + request.path).c_str());
    set(CURLOPT_CUSTOMREQUEST, request.method);
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "jobmeter/" JOBMETER_VERSION);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout_ns / kMillisecond));
    set(CURLOPT_SSL_VERIFYPEER, trust.verifies ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, trust.verifies ? 2L : 0L);
    if (!trust.ca_file.empty()) set(CURLOPT_CAINFO, trust.ca_file.c_str());
    if (!request.json.empty()) {
      add_header("Content-Type: application/json");
      set(CURLOPT_POSTFIELDS, request.json.c_str());
    }
    if (!request.token.empty()) add_header("X-Auth-Token: " + request.token);
    if (request.basic != nullptr && !request.basic->username.empty()) {
      set(CURLOPT_USERNAME, request.basic->username.c_str());
      set(CURLOPT_PASSWORD, request.basic->password.c_str());
    }
    Receiver receiver{request.most_bytes};
    set(CURLOPT_HTTPHEADER, headers);
    set(CURLOPT_WRITEFUNCTION, Receiver::take_body);
    set(CURLOPT_WRITEDATA, &receiver);
    set(CURLOPT_HEADERFUNCTION, Receiver::take_header);
    set(CURLOPT_HEADERDATA, &receiver);
    const CURLcode code = perform(request.cutoff);
    curl().easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &receiver.reply.status);
    curl().easy_reset(easy);  // it points into this frame
    curl().slist_free_all(headers);
    if (code != CURLE_OK) throw explain(code, origin, request);
    return std::move(receiver.reply);
  }

  CURL* easy = curl().easy_init();
  CURLM* multi = curl().multi_init();
};

HttpClient::HttpClient(Url server, Trust trust)
    : server_(std::move(server)),
      trust_(std::move(trust)),
      connection_(std::make_unique<Connection>()) {}

HttpReply HttpClient::send(HttpRequest request) {
  for (int redirects = 0;; ++redirects) {
    HttpReply reply = connection_->exchange(server_.origin, trust_, request);
    if (reply.status / 100 != 3 || std::string_view(request.method) != "GET" ||
        redirects == kMostRedirects)
      return reply;
    request.path = server_.path_of(reply.location);
    if (request.path.empty()) {
      throw Unavailable{"failed", server_.origin + " redirects to another server",
                        "If you trust that one with the password, give its URL."};
    }
  }
}

#else

namespace jobmeter::sensors {

struct HttpClient::Connection {};

HttpClient::HttpClient(Url /*server*/, Trust /*trust*/) {
  throw Unavailable{"absent", "this jobmeter was built without libcurl's header",
                    "Install libcurl4-openssl-dev or libcurl-devel, and build it again."};
}

HttpReply HttpClient::send(HttpRequest /*request*/) { return {}; }

#endif

HttpClient::~HttpClient() = default;

}  // namespace jobmeter::sensors
