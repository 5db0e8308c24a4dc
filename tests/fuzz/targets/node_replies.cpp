// What BMCs, wattmeters and users' own sensors answer. This file's HttpClient takes the place of
// libcurl's, so nothing connects anywhere.
#include <fmt/core.h>

#include <deque>

#include "formats/import/timestamp.hpp"
#include "os/cutoff.hpp"
#include "os/text.hpp"
#include "sensors/job.hpp"
#include "sensors/node/bmc.hpp"
#include "sensors/node/ipmi_text.hpp"
#include "sensors/node/kwollect_service.hpp"
#include "sensors/own_series.hpp"
#include "sensors/source.hpp"
#include "target.hpp"

namespace jobmeter::fuzz {
namespace {

/// In the order of the requests: each is a line with a status, a token and a location, and a body.
std::deque<std::string> replies;

void will_answer(std::string_view input) {
  const Inputs parts = split(input);
  replies.assign(parts.begin(), parts.end());
}

bool run_redfish(std::string_view input) {
  will_answer(input);
  const sensors::Options options{
      .values = {
          {"redfish", "https://bmc.invalid"},
          {"credentials", write_file(fresh_directory("bmc") / "login", "REDFISH_USERNAME=u")}}};
  sensors::Job job;
  const os::Cutoff cutoff;
  sensors::Source source({&sensors::sensor_type("redfish")}, options, job, &cutoff);
  for (int reading = 0; reading < 2 && source.works(); ++reading)
    source.read({os::monotonic_ns(), true});
  return source.status().status == "ok";
}

/// In a body, @/path" stands for a link.
std::string answer(std::string_view body) {
  std::string text = "200\n";
  for (text += take_until(body, '@'); !body.empty(); text += take_until(body, '@'))
    text += fmt::format(R"({{"@odata.id":"{}"}})", take_until(body, '"'));
  return text;
}

Inputs redfish_seeds() {
  const Inputs start = {
      answer(R"({"Systems":@/Systems","Links":{"Sessions":@/Sessions"}})"), "201 token /Sessions/1",
      answer(R"({"Members":[@/Systems/1"]})"),
      answer(R"({"SystemType":"Physical","Model":"M","Links":{"Chassis":[@/Chassis/1"]}})")};
  const std::string power = answer(R"({"PowerControl":[{"PowerConsumedWatts":400}],
"PowerSupplies":[{"PowerInputWatts":210,"PowerOutputWatts":200,"PowerCapacityWatts":800}]})");
  const std::string sensor = answer(R"({"ReadingType":"Power","Name":"Total","Reading":400.5})");
  const std::string supply = answer(R"({"InputPowerWatts":{"Reading":210}})");
  return {
      join({join(start), answer(R"({"Power":@/Power"})"), power, power, power}),
      join({join(start), answer(R"({"Sensors":@/Sensors","PowerSubsystem":@/Subsystem"})"),
            answer(R"({"Members":[@/Sensors/total_power"]})"), sensor,
            answer(R"({"PowerSupplies":@/Supplies"})"), answer(R"({"Members":[@/Supplies/0"]})"),
            answer(R"({"Metrics":@/Metrics"})"), sensor, supply, sensor, supply})};
}

bool run_kwollect(std::string_view input) {
  will_answer(input);
  sensors::KwollectService service(
      {.values = {{"kwollect", "https://meters.invalid"}}},
      [](std::string_view text) { return importing::parse_timestamp(text, 0); }, nullptr);
  return !service.fetch("n1", 1700000000 * kSecond, 1700000002 * kSecond).power_w.empty();
}

Inputs kwollect_seeds() {
  std::string rows;
  for (const char* time : {"1700000000.5", R"("2023-11-14T23:13:21.5+01:00")", "1700000003"}) {
    for (const char* outlets : {R"("a")", R"(["b","c"])"}) {
      rows += fmt::format(R"({}{{"timestamp":{},"device_id":"n1","value":120.5,)"
                          R"("metric_id":"wattmetre_power_watt","labels":{{"_device_orig":{}}}}})",
                          rows.empty() ? "[" : ",", time, outlets);
    }
  }
  return {answer(rows + "]")};
}

bool run_ipmi(std::string_view input) {
  bool found = sensors::is_node_power(sensors::parse_dcmi(input).power_w);
  for (const sensors::WattsSensor& sensor : sensors::parse_watts_sensors(input))
    found |= sensors::names_whole_node(sensor.name);
  return found;
}

Inputs ipmi_seeds() {
  return {"Instantaneous power reading:  220 Watts\nPower reading state is:  activated\n",
          "Pwr Consumption | 112.000 | Watts | ok\nPS1 Input,80,Watts,ok\n",
          "Sensor ID : Total Power (0x76)\n Sensor Reading : 266 (+/- 0) Watts\n"};
}

bool run_own_sensor(std::string_view input) {
  Table table;
  sensors::OwnSeries series("own", table);
  std::int64_t time_ns = 0;
  bool sound = true;
  for (const std::string& lines : split(input)) {
    if (lines.empty()) series.change_hands();
    sound &= series.take(lines, time_ns += kSecond, {.headings = true}).problem.empty();
  }
  series.hold(time_ns + 1);
  return sound && !series.detail().empty();
}

Inputs own_sensor_seeds() {
  return {join({"name value\nwall 120.5 W node\nplug 10 J node\nfan 900 rpm\nsent 5 B counter\n",
                "", "wall 130 W node\nplug 25.5 J node\nfan 1e3 rpm\nsent 70 B counter\n# end\n"})};
}

}  // namespace

std::vector<Target> node_targets() {
  return {{"redfish", run_redfish, redfish_seeds, mutate_number},
          {"kwollect", run_kwollect, kwollect_seeds, mutate_number},
          {"ipmi", run_ipmi, ipmi_seeds},
          {"own-sensor", run_own_sensor, own_sensor_seeds, mutate_number}};
}

}  // namespace jobmeter::fuzz

namespace jobmeter::sensors {

struct HttpClient::Connection {};

HttpClient::HttpClient(Url server, Trust trust)
    : server_(std::move(server)), trust_(std::move(trust)) {}

HttpClient::~HttpClient() = default;

// NOLINTNEXTLINE(performance-unnecessary-value-param): as the header has it
HttpReply HttpClient::send(HttpRequest request) {
  fuzz::expect(request.path.starts_with('/'), "no reply leads a request to another server");
  if (fuzz::replies.empty()) return {.status = 404};
  const std::string reply = std::move(fuzz::replies.front());
  fuzz::replies.pop_front();
  std::string_view body = reply;
  std::string_view head = take_line(body);
  const auto status = static_cast<long>(take_number(head).value_or(200));
  const std::string token(take_word(head));
  return {status, std::string(body), std::string(trim(head)), token};
}

}  // namespace jobmeter::sensors
