<?php
// Sends ?megabytes=N, or else says how many bytes it was sent.
$megabyte = str_repeat('x', 1000000);
for ($left = $_GET['megabytes'] ?? 0; $left > 0; $left--) {
    echo $megabyte;
}
if (!isset($_GET['megabytes'])) {
    echo stream_copy_to_stream(fopen('php://input', 'r'), fopen('/dev/null', 'w'));
}
