<?php
// Describes the request as PHP received it.

$body = hash_init('sha256');
$length = hash_update_stream($body, fopen('php://input', 'r'));
answer([
    'shop' => getenv('SHOP_DATABASE'),
    'server' => $_SERVER,
    'get' => $_GET,
    'post' => $_POST,
    'cookie' => $_COOKIE,
    'files' => array_map(fn ($file) => hash_file('sha256', $file['tmp_name']), $_FILES),
    'body_length' => $length,
    'body_sha256' => hash_final($body),
]);
