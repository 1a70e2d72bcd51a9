-- For wrk with one thread: every request pushes a message with an id of its own.
local count

-- The argument is the number of the turn.
function init(arguments)
    count = arguments[1] * 10000000
end

function request()
    count = count + 1
    local body = '{"id":"order-' .. count .. '","delay":1800,"ttr":60,"body":"cancel unless paid","override":false}'
    return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
end
