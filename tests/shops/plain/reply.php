<?php
// Answers with the status, header[] lines and body that the query dictates.

if (isset($_GET['gzip'])) {
    ob_start('ob_gzhandler');
}
if (isset($_GET['warn'])) {
    error_log('a warning on the FastCGI error stream');
}
foreach ($_GET['header'] ?? [] as $line) {
    header($line, false);
}
http_response_code((int) ($_GET['status'] ?? 200));
echo str_repeat($_GET['body'] ?? '', (int) ($_GET['times'] ?? 1));
if (isset($_GET['stall_after'])) {
    flush();
    stall_if_asked('stall_after');
    echo 'the end';
}
