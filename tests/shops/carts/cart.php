<?php
// Lists the cart as JSON, or with `html` as a page. The file `broken-cart` makes it an error page, with status 200.
require 'shop.php';

if (file_exists(state_file('broken-cart'))) {
    exit('<h1>Down for maintenance</h1>');
}
session_write_close();
stall_if_asked('stall_listing');
if (!isset($_GET['html'])) {
    exit(answer(['items' => array_values($_SESSION['cart'])]));
}
ob_start('ob_gzhandler');
echo '<table id="cart">';
foreach ($_SESSION['cart'] as $line) {
    echo "<tr><td><a href=\"/product/$line[id]\">Product</a><td><input name=\"num\" value=\"$line[quantity]\">";
}
echo '</table>';
