std = "ngx_lua"
exclude_files = { "target" }

files["benches/load"] = { std = "luajit", globals = { "wrk", "setup", "init", "request", "response", "done" } }
