<?php
// Names only a row of the cart, never an item.
require 'shop.php';

// With `stall_after` it holds no lock and saves the cart after its page, as WooCommerce does.
if (isset($_GET['stall_after'])) {
    session_write_close();
    ini_set('session.use_cookies', '0');
    ini_set('session.cache_limiter', '');
    array_map('header', $_GET['header'] ?? []);
    echo str_repeat(' ', 20000);
    flush();
    stall_if_asked('stall_after');
    session_start();
}
if ($_REQUEST['num'] > 0) {
    $_SESSION['cart'][$_REQUEST['row']]['quantity'] = (int) $_REQUEST['num'];
} else {
    unset($_SESSION['cart'][$_REQUEST['row']]);
}
headers_sent() || answer(['edited' => true]);
