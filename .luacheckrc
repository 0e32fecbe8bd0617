std = "ngx_lua"
exclude_files = { "target", "node_modules" }

files["benches/load"] = {
    std = "luajit",
    globals = { "wrk", "setup", "init", "request", "delay", "response", "done" },
}
files["lua/apply.lua"] = { std = "lua51", read_globals = { "redis", "KEYS", "ARGV" } }
files["benches/servers/redis"] = files["lua/apply.lua"]
