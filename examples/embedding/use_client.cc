// Calls a handler on the daemon that poolctl would use.

#include <poold/client/client.h>

#include <iostream>

int main() try {
  poold::v1::SubmitTaskRequest request;
  request.mutable_spec()->mutable_call()->set_handler("echo");
  request.mutable_spec()->mutable_call()->set_payload("hello");
  request.set_wait_for_result(true);
  std::cout << poold::client::Client().submit(request).result() << '\n';
} catch (const poold::client::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
