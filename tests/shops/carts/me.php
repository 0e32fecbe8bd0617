<?php
require 'shop.php';

answer(['user' => ['id' => $_SESSION['user']['id'] ?? 0]]);
