<?php
// Logs anyone in under a new session id, or out if there is no `user`.
require 'shop.php';

if (isset($_GET['user'])) {
    session_regenerate_id(true);
    $_SESSION['last_search'] = '";user|a:1:{s:2:"id";i:666;}';
    $_SESSION['user'] = ['name' => 'Zoë', 'id' => (int) $_GET['user']];
} else {
    unset($_SESSION['user']);
}
answer(['ok' => true]);
