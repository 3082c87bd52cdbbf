# Ruby takes only the character set from the locale. This makes libc word its errors in the locale's language too.
require "fiddle"
LC_MESSAGES = 5
Fiddle::Function.new(Fiddle::Handle::DEFAULT["setlocale"], %i[int voidp], :voidp).call(LC_MESSAGES, "")
$stdout.sync = true
