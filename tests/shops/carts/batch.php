<?php
require 'shop.php';

foreach (json_decode(file_get_contents('php://input'), true)['requests'] as $part) {
    if ($part['path'] === '/checkout.php') {
        require 'checkout.php';
        exit;
    }
    if ($part['path'] === '/edit.php') {
        unset($_SESSION['cart'][$part['body']['row']]);
    }
    if ($part['path'] === '/add.php') {
        add_to_cart($part['body']['id'], $part['body']['num']);
    }
}
answer(['added' => true]);
