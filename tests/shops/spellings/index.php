<?php
// A front controller, for a route that is told by a parameter.

if (in_array('order/create', [$_GET['go_to'] ?? '', $_POST['go_to'] ?? '', $_REQUEST['go_to'] ?? ''], true)) {
    require __DIR__ . '/buy.php';
} else {
    answer(['code' => 400, 'units' => (object) []]);
}
