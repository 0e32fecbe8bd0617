<?php
// A shop with a cart in the PHP session. It never checks stock, so only the gate protects it.

ignore_user_abort(true);
ini_set('session.save_path', getenv('SHOP_STATE'));
ini_set('session.gc_probability', '0');
foreach (@parse_ini_file(state_file('sessions.ini'), false, INI_SCANNER_RAW) ?: [] as $name => $value) {
    ini_set($name, $value);
}
session_start();
$_SESSION['cart'] ??= [];

function add_to_cart(int $item, int $quantity): void
{
    $row = "row$item";
    $_SESSION['cart'][$row] = ['row' => $row, 'id' => $item, 'quantity' => $quantity + ($_SESSION['cart'][$row]['quantity'] ?? 0)];
}

// As in WooCommerce, any page can add.
if (isset($_REQUEST['add-to-cart'])) {
    add_to_cart((int) $_REQUEST['add-to-cart'], 1);
}
