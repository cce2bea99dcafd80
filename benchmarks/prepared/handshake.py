"""The services that come before the values, with asyncua's types. No security, and anyone may log in."""

import os

from asyncua import ua
from asyncua.ua.ua_binary import struct_from_binary

POLICY = "http://opcfoundation.org/UA/SecurityPolicy#None"
_URI = "urn:opcua2mqtt:prepared"
_HOUR_MS = 3_600_000
_SERVER_VALUES = {
    ua.ObjectIds.Server_NamespaceArray: ua.Variant(["http://opcfoundation.org/UA/", _URI, f"{_URI}:tags"]),
    ua.ObjectIds.Server_ServerStatus_State: ua.Variant(0, ua.VariantType.Int32),
}


def open_secure_channel(_body, _url):
    response = ua.OpenSecureChannelResponse()
    response.Parameters.SecurityToken = ua.ChannelSecurityToken(ChannelId=1, TokenId=1, RevisedLifetime=_HOUR_MS)
    return response


def _get_endpoints(_body, url):
    endpoint = ua.EndpointDescription(
        EndpointUrl=url,
        Server=ua.ApplicationDescription(ApplicationUri=_URI, ApplicationName=ua.LocalizedText("Prepared")),
        SecurityMode=ua.MessageSecurityMode.None_,
        SecurityPolicyUri=POLICY,
        UserIdentityTokens=[ua.UserTokenPolicy(PolicyId="anonymous", TokenType=ua.UserTokenType.Anonymous)],
        TransportProfileUri="http://opcfoundation.org/UA-Profile/Transport/uatcp-uasc-uabinary",
    )
    return ua.GetEndpointsResponse(Endpoints=[endpoint])


def _create_session(body, url):
    result = ua.CreateSessionResult(
        SessionId=ua.NodeId(os.urandom(8), 1),
        AuthenticationToken=ua.NodeId(os.urandom(8), 1),
        RevisedSessionTimeout=struct_from_binary(ua.CreateSessionParameters, body).RequestedSessionTimeout,
        ServerNonce=os.urandom(32),
        ServerEndpoints=_get_endpoints(body, url).Endpoints,
    )
    return ua.CreateSessionResponse(Parameters=result)


def _activate_session(_body, _url):
    return ua.ActivateSessionResponse(Parameters=ua.ActivateSessionResult(ServerNonce=os.urandom(32)))


def _read(body, _url):
    unknown = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadNodeIdUnknown))
    found = [_SERVER_VALUES.get(n.NodeId.Identifier) for n in struct_from_binary(ua.ReadParameters, body).NodesToRead]
    return ua.ReadResponse(Results=[unknown if variant is None else ua.DataValue(variant) for variant in found])


def _fault(status):
    return ua.ServiceFault(ResponseHeader=ua.ResponseHeader(ServiceResult=ua.StatusCode(status)))


def unsupported(_body, _url):
    return _fault(ua.StatusCodes.BadServiceUnsupported)


def no_session(_body, _url):
    """A session ends with its connection, so none can be resumed."""
    return _fault(ua.StatusCodes.BadSessionIdInvalid)


SERVICES = {
    ua.ObjectIds.GetEndpointsRequest_Encoding_DefaultBinary: _get_endpoints,
    ua.ObjectIds.CreateSessionRequest_Encoding_DefaultBinary: _create_session,
    ua.ObjectIds.ActivateSessionRequest_Encoding_DefaultBinary: _activate_session,
    ua.ObjectIds.ReadRequest_Encoding_DefaultBinary: _read,
    ua.ObjectIds.CloseSessionRequest_Encoding_DefaultBinary: lambda *_: ua.CloseSessionResponse(),
}
