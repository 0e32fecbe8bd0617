<?php
echo '{"code":200}';
