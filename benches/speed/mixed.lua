-- Tables, strings, closures and floating point, in about equal parts.
local rounds = tonumber(arg[1])
local state, checksum = 88172645463325252, 0

local function next_number()
  state = state ~ (state << 13)
  state = state ~ (state >> 7)
  state = state ~ (state << 17)
  return state >> 44
end

local function tree(depth)
  return depth > 0 and { tree(depth - 1), tree(depth - 1) } or {}
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

for _ = 1, rounds do
  local words, seen = {}, {}
  for index = 1, 3000 do words[index] = ("w%d"):format(next_number() % 2000) end
  table.sort(words)
  for _, word in ipairs(words) do seen[word] = (seen[word] or 0) + 1 end
  checksum = checksum + #table.concat(words, " "):gsub("%d%d", "x") + size(tree(11))

  local area = 0.0
  for step = 1, 20000 do area = area + 4 / (1 + (step / 20000) * (step / 20000)) end
  checksum = checksum + area // 20000
end
print(checksum)
