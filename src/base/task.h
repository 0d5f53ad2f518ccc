// Work that can pause at a round, so that its host may share the round among workers.
//
// A page without special headers has neither shared memory nor a way to block, so the core cannot have threads. Instead
// each worker does the same job in an instance of its own. At a round they split the items, exchange what they found,
// and go on with the same knowledge.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <utility>

#include "base/parcel.h"

namespace ferry {

enum class Stage : uint8_t { Balancing, Calibrating, Measuring, Ranking, Verifying };

// As the API spells it.
std::string_view nameOf(Stage stage);

// Independent items. The outcome must not depend on which worker runs which item, nor on the order.
struct Round {
  Stage stage;
  size_t count = 0;
  std::function<void(size_t item)> run;
  std::function<void(Parcel&)> giveFindings;    // all that are here, which are then forgotten
  std::function<void(Parcel&)> absorbFindings;  // adds them to those that are here
};

// Where a chain of tasks stands.
struct Pause {
  const Round* round = nullptr;  // null once the work is done
  std::coroutine_handle<> waiter;
  std::exception_ptr failure;  // of an item; it is thrown where the round was awaited

  // An item that fails ends the round: says whether to go on.
  bool run(size_t item);
  // Until the next round, or the end.
  void resume();
  // Runs every item here.
  void finishAlone();
};

struct TaskPromise {
  struct Return : std::suspend_always {
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
      return caller ? caller : std::noop_coroutine();
    }
    std::coroutine_handle<> caller;
  };

  std::suspend_always initial_suspend() const noexcept { return {}; }
  Return final_suspend() const noexcept { return {{}, caller}; }
  void unhandled_exception() { failure = std::current_exception(); }

  Pause* pause = nullptr;
  std::coroutine_handle<> caller;
  std::exception_ptr failure;
};

// A coroutine that gives a T. It starts when it is awaited, and what it takes by reference must outlive it.
template <class T>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskPromise {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    void return_value(T given) { value.emplace(std::move(given)); }
    std::optional<T> value;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // For a host: runs until the first round, or the end.
  void start(Pause& pause) {
    handle_.promise().pause = &pause;
    pause.waiter = handle_;
    pause.resume();
  }

  // Once it has ended: its value, or its exception.
  T result() {
    if (handle_.promise().failure) std::rethrow_exception(handle_.promise().failure);
    return std::move(*handle_.promise().value);
  }

  // The whole work, without other workers.
  T alone() {
    Pause pause;
    start(pause);
    pause.finishAlone();
    return result();
  }

  bool await_ready() const { return false; }
  template <class Promise>
  std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> caller) {
    handle_.promise().pause = caller.promise().pause;
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return result(); }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// `co_await Shared(round)` ends once every item has run, here or elsewhere.
class Shared {
 public:
  explicit Shared(const Round& round) : round_(round) {}

  bool await_ready() const { return round_.count == 0; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> waiter) {
    pause_ = waiter.promise().pause;
    *pause_ = {&round_, waiter};
  }
  void await_resume() const {
    if (pause_ && pause_->failure) std::rethrow_exception(std::exchange(pause_->failure, nullptr));
  }

 private:
  const Round& round_;
  Pause* pause_ = nullptr;
};

using Figures = std::vector<double>;

// A round in which each item gives a few figures.
Task<std::vector<Figures>> figuresOfEach(Stage stage, size_t count, std::function<Figures(size_t item)> run);

}  // namespace ferry
