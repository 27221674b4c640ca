-- The sliding log of log.rs on sorted sets, whose scores are stamps in microseconds.
-- KEYS: a log and a pause for each claim.
-- ARGV: operation, now (or -1 for Redis's clock), operand, member, then for each claim its number
-- of windows, and each window's limit and period.
local operation, now, operand, member = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local own_clock = now < 0
if own_clock then
    local time = redis.call("TIME")
    now = time[1] * 1000000 + time[2]
end

local claims, position = {}, 5
for index = 1, #KEYS / 2 do
    local claim = { log = KEYS[2 * index - 1], pause = KEYS[2 * index], longest = 0 }
    for window = 1, tonumber(ARGV[position]) do
        local limit, period = tonumber(ARGV[position + 2 * window - 1]), tonumber(ARGV[position + 2 * window])
        claim[window] = { limit = limit, period = period }
        claim.longest = math.max(claim.longest, period)
    end
    position = position + 1 + 2 * #claim
    claims[index] = claim
end

local function keep_until(key, moment)
    if own_clock then
        local millis = math.ceil((moment - now) / 1000) + 1
        if redis.call("PTTL", key) < millis then
            redis.call("PEXPIRE", key, millis)
        end
    end
end

local function used(claim, window)
    return redis.call("ZCOUNT", claim.log, now - window.period + 1, "+inf")
end

local function paused_until(claim)
    return tonumber(redis.call("GET", claim.pause)) or 0
end

-- Also returns how many permits the tightest window has left.
local function room_at(claim)
    local at, left = now, 4294967296
    for _, window in ipairs(claim) do
        local free = window.limit - used(claim, window)
        if free <= 0 then
            local stamp = now
            if window.limit > 0 then
                stamp = tonumber(redis.call("ZRANGE", claim.log, -window.limit, -window.limit, "WITHSCORES")[2])
            end
            at = math.max(at, math.min(stamp, now) + window.period)
        end
        left = math.min(left, free)
    end
    return at, left
end

local function record(claim, stamp)
    if #claim > 0 then
        redis.call("ZREMRANGEBYSCORE", claim.log, "-inf", now - claim.longest)
        redis.call("ZADD", claim.log, stamp, member)
        keep_until(claim.log, stamp + claim.longest)
    end
end

if operation == "acquire" then
    local free_at, pause_end, remaining = now, now, 4294967296
    for _, claim in ipairs(claims) do
        local at, left = room_at(claim)
        pause_end = math.max(pause_end, paused_until(claim))
        free_at, remaining = math.max(free_at, at, pause_end), math.min(remaining, left)
    end
    if free_at > now then
        return { 0, free_at - now, pause_end > now and 1 or 0 }
    end
    for _, claim in ipairs(claims) do
        record(claim, now + operand)
    end
    return { 1, now + operand, remaining - 1 }
elseif operation == "usage" then
    local claim, counts = claims[1], {}
    for index, window in ipairs(claim) do
        counts[index] = used(claim, window)
    end
    local pause_end = math.max(now, paused_until(claim))
    return { counts, pause_end - now, math.max(pause_end, (room_at(claim))) - now }
elseif operation == "forget" then
    for _, claim in ipairs(claims) do
        redis.call("ZREM", claim.log, member)
    end
elseif operation == "restore" then
    -- `member` holds a name and an age for each permit, in eight bytes each.
    local claim = claims[1]
    for start = 1, #member, 16 do
        local name, age = struct.unpack("<c8d", member, start)
        redis.call("ZADD", claim.log, "NX", now - age, name)
    end
    keep_until(claim.log, now + claim.longest)
elseif operation == "mark" then
    local before = redis.call("GET", claims[1].log)
    redis.call("SET", claims[1].log, member, "PX", math.ceil(operand / 1000))
    return before
elseif operation == "pause" then
    if now + operand > paused_until(claims[1]) then
        redis.call("SET", claims[1].pause, now + operand)
        keep_until(claims[1].pause, now + operand)
    end
else
    for _, claim in ipairs(claims) do
        local found = redis.call("ZRANGEBYSCORE", claim.log, operand, operand, "LIMIT", 0, 1)[1]
        if found then
            redis.call("ZREM", claim.log, found)
        end
        if operation == "settle" then
            record(claim, now)
        end
    end
end
