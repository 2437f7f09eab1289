#include "measure/channel.h"

#include <poll.h>
#include <sys/socket.h>

namespace flatout::measure {
namespace {

constexpr size_t kBufferBytes = 1 << 16;
// Longer than a block, so that the waiting side never takes a core from one.
constexpr int kWatchMilliseconds = 100;

bool is_final(ssize_t count) {
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

}  // namespace

Channel::Channel(File socket, std::function<void()> watch)
    : socket_(std::move(socket)),
      watch_(std::move(watch)),
      received_(kBufferBytes),
      unsent_(kBufferBytes) {
  setp(unsent_.data(), unsent_.data() + unsent_.size());
}

void Channel::await(int16_t event) const {
  pollfd request{socket_.descriptor(), event};
  while (poll(&request, 1, watch_ ? kWatchMilliseconds : -1) <= 0) {
    if (watch_) watch_();
  }
}

Channel::int_type Channel::underflow() {
  ssize_t count = -1;
  while (count < 0) {
    await(POLLIN);
    count = recv(socket_.descriptor(), received_.data(), received_.size(), MSG_DONTWAIT);
    if (is_final(count)) throw Disconnected();
  }
  setg(received_.data(), received_.data(), received_.data() + count);
  return traits_type::to_int_type(received_.front());
}

Channel::int_type Channel::overflow(int_type byte) {
  sync();
  return sputc(traits_type::to_char_type(byte));
}

int Channel::sync() {
  for (const char* next = pbase(); next < pptr();) {
    await(POLLOUT);
    const ssize_t count =
        send(socket_.descriptor(), next, pptr() - next, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (is_final(count)) throw Disconnected();
    next += std::max<ssize_t>(count, 0);
  }
  setp(unsent_.data(), unsent_.data() + unsent_.size());
  return 0;
}

}  // namespace flatout::measure
