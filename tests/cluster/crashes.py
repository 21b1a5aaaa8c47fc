"""Have an actor's process end at one exact step of its next commit."""

import os

import ray

from sqlvec.storage.two_phase import Member


def actor(path):
    return ray.get_actor(os.path.realpath(path), "sqlvec")


def in_actor(path, work, *arguments):
    return ray.get(actor(path).__ray_call__.remote(lambda _: work(*arguments)))


def die(path, moment):
    when, name = moment.split()

    def arm():
        step = getattr(Member, name)

        def fatal(member, *arguments):
            was_writing = member.writing
            if when == "after" or not was_writing:
                step(member, *arguments)
            if was_writing:
                os._exit(9)

        setattr(Member, name, fatal)

    in_actor(path, arm)
