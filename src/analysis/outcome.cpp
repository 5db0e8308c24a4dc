#include "analysis/outcome.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "os/libc/clock.hpp"

namespace jobmeter::analysis {
namespace {

using Clients = std::vector<const Client*>;

bool has_failed(const Client* client) {
  return client->leave && (client->leave->signal || client->leave->timed_out ||
                           client->leave->exit_code.value_or(0) != 0);
}

/// The clients that speak for the others: the outermost, since a script may get over the failure
/// of a program that it runs, and torchrun over that of an attempt.
Clients outermost(Clients clients) {
  const auto depth = [](const Client* client) {
    const Join& join = client->join;
    return std::tuple(join.nested, join.nested && !client->is_wrapper(), -join.attempt);
  };
  if (clients.empty()) return clients;
  const auto least = depth(*std::ranges::min_element(clients, {}, depth));
  std::erase_if(clients, [&](const Client* client) { return depth(client) != least; });
  return clients;
}

/// The ending of the first to fail. It is a success only if all of them are known to be.
std::optional<Leave> ending_of(const Clients& all) {
  Clients clients = outermost(all);
  std::erase_if(clients, [](const Client* client) { return client->rejoined; });
  std::ranges::sort(clients, {},
                    [](const Client* client) { return client->end_ns + client->wall_offset_ns; });
  if (const auto failed = std::ranges::find_if(clients, has_failed); failed != clients.end())
    return (*failed)->leave;
  const bool succeeded = std::ranges::all_of(
      clients, [](const Client* client) { return client->leave && client->leave->exit_code; });
  return succeeded && !clients.empty() ? clients.back()->leave : std::nullopt;
}

/// A process that outlives its recorder joins the next one too.
void note_rejoined(Host& host) {
  std::map<std::int64_t, Client*> unfinished;
  for (ShardFacts& shard : host.shards) {
    for (auto& [id, client] : shard.clients) {
      if (const auto before = unfinished.extract(client.join.pid)) before.mapped()->rejoined = true;
      if (!client.leave) unfinished[client.join.pid] = &client;
    }
  }
}

void list_ranks(std::vector<Host>& hosts, Summary& summary) {
  std::map<std::string, std::int64_t> world_sizes;  // of the roles that have ranks
  for (Host& host : hosts) {
    for (const Client* client : host.clients()) {
      if (!client->join.rank) continue;
      std::int64_t& size = world_sizes[client->join.role];
      size = std::max(size, client->join.world_size.value_or(0));
    }
  }
  std::map<std::tuple<std::string, Count, std::int64_t, std::size_t>, std::vector<Client*>> groups;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    for (ShardFacts& shard : hosts[index].shards) {
      for (auto& [id, client] : shard.clients) {
        const Join& join = client.join;
        // With no launcher, a job is its own rank 0. The wrapper around a launcher is no rank.
        const Count rank = world_sizes.contains(join.role) ? join.rank : 0;
        if (rank || !client.is_wrapper())
          groups[{join.role, rank, join.attempt, index}].push_back(&client);
      }
    }
  }
  std::map<std::string, std::set<std::int64_t>> seen;
  for (const auto& [key, members] : groups) {
    const auto& [role, rank, attempt, host] = key;
    const std::int64_t end_ns = std::ranges::max(members, {}, &Client::end_ns)->end_ns;
    for (Client* client : members) {
      client->rank_index = summary.ranks.size();
      const bool succeeded = client->leave && client->leave->exit_code == 0;
      // A script around a program that died takes a moment to end too.
      client->ends_with_rank =
          !succeeded && !client->rejoined && client->end_ns > end_ns - 5 * kSecond;
    }
    const Clients clients(members.begin(), members.end());
    const Leave ending = ending_of(clients).value_or(Leave{});
    summary.ranks.push_back({role, rank, attempt, hosts[host].name, ending.exit_code, ending.signal,
                             time_alive_s(clients)});
    if (rank) seen[role].insert(*rank);
  }
  for (const auto& [role, ranks] : seen) {
    summary.run.rank_count += std::ssize(ranks);
    summary.run.missing_ranks += std::max<std::int64_t>(world_sizes[role] - std::ssize(ranks), 0);
  }
}

}  // namespace

void describe_run(std::vector<Host>& hosts, Summary& summary) {
  Summary::Run& run = summary.run;
  run.complete = !hosts.empty();
  Clients clients;
  for (Host& host : hosts) {
    note_rejoined(host);
    if (run.hosts.empty() || run.hosts.back() != host.name) run.hosts.push_back(host.name);
    for (const ShardFacts& shard : host.shards) {
      run.complete &= shard.closed;
      run.running |= shard.shard->being_written && !shard.closed;
    }
    const Clients own = host.clients();
    // Hosts' clocks may disagree, so no time is measured from one host to another.
    if (!own.empty()) run.wall_s = std::max(run.wall_s, Figure(host.wall_s()));
    clients.insert(clients.end(), own.begin(), own.end());
  }
  list_ranks(hosts, summary);
  if (clients.empty()) return;
  const Clients speakers = outermost(clients);
  const auto start = [](const Client* client) {
    return client->join.time_ns + client->wall_offset_ns;
  };
  run.command = (*std::ranges::min_element(speakers, {}, start))->join.command;
  run.started_at_s = to_seconds(start(*std::ranges::min_element(clients, {}, start)));
  const Leave ending = ending_of(clients).value_or(Leave{});
  run.exit_code = ending.exit_code;
  run.signal = ending.signal;
  run.timed_out = ending.timed_out;
}

}  // namespace jobmeter::analysis
