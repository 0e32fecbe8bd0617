std = "ngx_lua"
exclude_files = { "target", "node_modules" }

files["benches/load"] = { std = "luajit", globals = { "wrk", "setup", "init", "request", "response", "done" } }
files["lua"] = { std = "lua51", read_globals = { "redis", "KEYS", "ARGV" } }
