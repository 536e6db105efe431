#include "keeper/channel.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <stdexcept>

namespace poold::keeper {
namespace {

using Length = std::uint32_t;

constexpr Length kLargestMessage = 1U << 30;
constexpr std::size_t kMostDescriptors = 2;
constexpr std::size_t kUsualCapacity = 256 << 10;

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> bytes{};
};

}  // namespace

std::filesystem::path server_beside(const std::filesystem::path& keeper) {
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::weakly_canonical(keeper, error);
  if (error) resolved = keeper;
  return resolved.replace_filename("poold-server");
}

std::string encode(const google::protobuf::MessageLite& message) {
  const Length length = htonl(static_cast<Length>(message.ByteSizeLong()));
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
  message.AppendToString(&bytes);
  return bytes;
}

ssize_t send_some(int socket, std::string_view bytes, std::span<const Fd> descriptors) {
  static_assert(sizeof(Fd) == sizeof(int));
  Control control;
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  if (!descriptors.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), std::as_bytes(descriptors).data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
}

bool Inbox::receive(int socket) {
  std::array<char, 65536> bytes;
  Control control;
  iovec data{bytes.data(), bytes.size()};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = control.bytes.data();
  header.msg_controllen = control.bytes.size();
  const ssize_t size = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
  if (size <= 0) return size < 0 && (errno == EAGAIN || errno == EINTR);

  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights != nullptr || (header.msg_flags & MSG_CTRUNC) != 0) descriptors_.emplace_back();
  for (std::size_t at = 0; rights != nullptr && CMSG_LEN(at) < rights->cmsg_len;
       at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
    descriptors_.back().emplace_back(fd);
  }
  feed({bytes.data(), static_cast<std::size_t>(size)});
  return true;
}

void Inbox::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(consumed_, 0));
  buffer_ += bytes;
}

bool Inbox::next(google::protobuf::MessageLite& message) {
  const std::string_view unread = std::string_view(buffer_).substr(consumed_);
  Length length = 0;
  if (unread.size() < sizeof length) return false;
  std::memcpy(&length, unread.data(), sizeof length);
  length = ntohl(length);
  if (length > kLargestMessage) throw std::runtime_error("oversized message on the keeper channel");
  if (unread.size() < sizeof length + length) return false;
  consumed_ += sizeof length + length;
  if (!message.ParseFromArray(unread.data() + sizeof length, static_cast<int>(length))) {
    throw std::runtime_error("malformed message on the keeper channel");
  }
  if (length > kUsualCapacity) buffer_.substr(std::exchange(consumed_, 0)).swap(buffer_);
  return true;
}

std::vector<Fd> Inbox::take_descriptors() {
  if (descriptors_.empty()) return {};
  std::vector<Fd> group = std::move(descriptors_.front());
  descriptors_.pop_front();
  return group;
}

}  // namespace poold::keeper
