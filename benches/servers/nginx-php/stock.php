<?php
// Stock in Redis, in front of the shop's buy.php. A loser costs one call on a kept connection, and no SQL.

$redis = new Redis();
$redis->pconnect($_SERVER['REDIS_SOCKET']);
$arguments = [$_GET['id'], $_COOKIE['uid'], $_SERVER['REMOTE_ADDR']];

if ($redis->evalSha($_SERVER['RESERVE_SHA'], $arguments) === 'reserved') {
    require $_SERVER['DOCUMENT_ROOT'] . '/buy.php';
} else {
    header('Stockgate-Refusal: sold_out', true, 409);
    header('Content-Type: application/problem+json');
    header('Cache-Control: no-store');
    echo '{"title":"Conflict","status":409,"code":"sold_out","detail":"This item is sold out."}';
}
