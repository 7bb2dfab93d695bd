-- For wrk: posts the lines of a file in turn, and prints its figures as JSON.

local requests, turn = {}, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, line)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}', summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1e3, errors.status + errors.read + errors.write + errors.timeout))
end
