<?php
// Runs before every script of every test shop: notes the request, and lets a test stall it.

function state_file(string $name): string
{
    return getenv('SHOP_STATE') . '/' . $name;
}

/** Blocks for as long as the test keeps the hold that the query parameter names. */
function stall_if_asked(string $parameter): void
{
    if (isset($_GET[$parameter])) {
        $hold = fopen(state_file('hold-' . basename($_GET[$parameter])), 'c');
        flock($hold, LOCK_SH);
        fclose($hold);
    }
}

function database(): mysqli
{
    return new mysqli('localhost', 'root', '', getenv('SHOP_DATABASE'), 0, getenv('SHOP_DATABASE_SOCKET'));
}

function answer(array $fields): void
{
    header('Content-Type: application/json');
    echo json_encode($fields, JSON_INVALID_UTF8_SUBSTITUTE);
}

file_put_contents(
    state_file('requests.jsonl'),
    json_encode([
        'method' => $_SERVER['REQUEST_METHOD'],
        'query' => $_SERVER['QUERY_STRING'] ?? '',
        'buyer' => $_COOKIE['uid'] ?? '',
    ], JSON_INVALID_UTF8_SUBSTITUTE) . "\n",
    FILE_APPEND | LOCK_EX
);
stall_if_asked('stall');
