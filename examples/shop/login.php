<?php
// login.php?uid=42 logs in as that customer, and login.php alone as a new one. There are no passwords.

$uid = (int) ($_REQUEST['uid'] ?? 0);
if ($uid < 1) {
    $uid = random_int(1000000, 9999999);
}

session_start(['cookie_httponly' => true, 'cookie_samesite' => 'Lax']);
session_regenerate_id(true);
$_SESSION['uid'] = $uid;
setcookie('uid', (string) $uid, ['path' => '/', 'httponly' => true, 'samesite' => 'Lax']);

header('Location: /');
