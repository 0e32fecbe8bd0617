<?php
// Names only a row of the cart, never an item.
require 'shop.php';

if ($_REQUEST['num'] > 0) {
    $_SESSION['cart'][$_REQUEST['row']]['quantity'] = (int) $_REQUEST['num'];
} else {
    unset($_SESSION['cart'][$_REQUEST['row']]);
}
answer(['edited' => true]);
