#pragma once

#include "client/client.h"

namespace poold::ctl {

// Gives each page of a list request's answer to `visit`.
template <class Request, class Visit>
void for_each_page(client::Client& daemon, Request request, Visit visit) {
  do {
    const auto page = daemon.call(request);
    visit(page);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
}

}  // namespace poold::ctl
