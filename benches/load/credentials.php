<?php
// Logs buyers in, and lists their cookies in FOLDER/places. For Redis it prints the commands that store the sessions.
// Usage: credentials.php files|redis|token COUNT FOLDER

function base64url(string $bytes): string
{
    return rtrim(strtr(base64_encode($bytes), '+/', '-_'), '=');
}

[, $kind, $count, $folder] = $argv;
$cookies = [];
for ($uid = 1; $uid <= $count; $uid++) {
    $cookie = md5("$uid");
    $session = "language|s:2:\"en\";uid|i:$uid;";
    if ($kind === 'files') {
        file_put_contents("$folder/sess_$cookie", $session);
    } elseif ($kind === 'redis') {
        echo "SET PHPREDIS_SESSION:$cookie '$session'\r\n";
    } else {
        $signed = base64url('{"alg":"HS256"}') . '.' . base64url(json_encode(['sub' => "$uid", 'exp' => time() + 3600]));
        $cookie = "$signed." . base64url(hash_hmac('sha256', $signed, 'benchmark', true));
    }
    $cookies[] = "$cookie\n";
}
file_put_contents("$folder/places", $cookies);
