<?php
require 'shop.php';

if (isset($_GET['refuse'])) {
    exit(answer(['error' => 'Choose a colour']));
}
add_to_cart((int) $_REQUEST['id'], (int) ($_REQUEST['num'] ?? 1));
answer(['added' => true]);
