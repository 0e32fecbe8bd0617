<?php
// Reports the variables that PHP made of the request.

$json = json_decode(file_get_contents('php://input'), true);
$variables = ['get' => $_GET, 'post' => $_POST, 'cookie' => $_COOKIE, 'json' => $json];
echo json_encode($variables, JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR);
